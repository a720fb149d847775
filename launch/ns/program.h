/* The last steps of a process that init has forked. Each ends the process if it fails. */
#pragma once

#include "launch/ns/sandbox.h"

#define PROGRAM_NOT_FOUND "not found in the sandbox; if it exists outside, share it with --read"

void program_enter_limits(const struct sandbox_start *start);
_Noreturn void program_execute(char **argv);
