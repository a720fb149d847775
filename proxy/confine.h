#pragma once

#include "lib/base/error.h"
#include "lib/base/slice.h"

/* Afterwards the process can use sockets and memory. It can open no file and start no program. */
MUST_CHECK int confine_gate(struct error *err);

_Noreturn void confine_exit(void);

/* Compiled from filter/calls.c. */
extern const struct slice gate_allowlist;
