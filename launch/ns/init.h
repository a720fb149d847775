/* The sandbox's first process. */
#pragma once

#include "launch/ns/sandbox.h"

/* `uid` and `gid` are the caller's, which cannot be asked for until they are mapped. */
_Noreturn void init_main(int socket, const struct sandbox_spec *spec, uid_t uid, gid_t gid);
