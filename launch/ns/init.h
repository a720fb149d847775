/* The sandbox's first process. */
#pragma once

#include "launch/ns/sandbox.h"

_Noreturn void init_main(int socket, const struct sandbox_spec *spec);
