#pragma once

/*
 * Moves the environment, which may hold secrets, to memory that no forked process inherits, and
 * wipes the original. To the gate and to the sandbox's init it is then empty.
 */
void caller_environment_protect(void);
