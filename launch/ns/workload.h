/* Init's work once the sandbox stands: start the workload, reap orphans, pass signals on. */
#pragma once

#include "launch/ns/sandbox.h"

/* Returns when the workload has ended and the broker has been told. */
MUST_CHECK int workload_host(int socket, int socket_maker, const struct sandbox_spec *spec,
			     const struct sandbox_start *start, char **environment,
			     struct error *err);
