/* Whether this host's KVM can be used. */
#pragma once

#include "lib/base/error.h"

/* Returns /dev/kvm, or -1 with the remedy in `err`. */
MUST_CHECK int probe_open_kvm(struct error *err);

/* How many times longer a loop takes in a guest's kernel mode than it does here. */
MUST_CHECK int probe_slowdown(int kvm, double *slowdown, struct error *err);
