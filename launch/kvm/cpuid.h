/* What CPUID tells the guest: the host's features, on one socket with a core for each processor. */
#pragma once

#include <linux/kvm.h>

#include "lib/base/error.h"

/* For free(). */
MUST_CHECK struct kvm_cpuid2 *cpuid_supported(int kvm, struct error *err);

/* Makes a table from cpuid_supported() that of one processor. It may be used again for the next. */
void cpuid_describe(struct kvm_cpuid2 *table, unsigned int id, unsigned int cpus);
