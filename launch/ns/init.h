/* The sandbox's first process. */
#pragma once

#include "launch/ns/sandbox.h"

_Noreturn void init_main(int socket, const struct sandbox_spec *spec);

/* For an init that follows another, in the user and network namespaces which that one made. */
_Noreturn void init_succeed(int socket, int socket_maker, const struct sandbox_spec *spec);
