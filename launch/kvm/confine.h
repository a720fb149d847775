/* The VMM's own system call filter, on top of the sandbox's. filter/calls.c has the list. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/slice.h"

extern const struct slice vmm_allowlist;

/* Between machine_create() and machine_start(). */
MUST_CHECK int confine_vmm(struct error *err);
