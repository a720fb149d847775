#pragma once

#include "broker/session.h"

/* Builds the sandbox and the gate, up to the point where the workload may be started. */
MUST_CHECK int launch(struct session *session, struct error *err);

/* A sandbox_spec's make_network, for a network_policy or NULL. The sockets are those of enum
 * gate_socket. */
int launch_make_network(const void *context, struct parcel *made, struct error *err);
