/* The last steps of a process that init has forked. Each ends the process if it fails. */
#pragma once

#include "launch/ns/sandbox.h"

void program_enter_limits(const struct sandbox_start *start);
_Noreturn void program_execute(char **argv);
