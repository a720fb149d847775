#pragma once

#include "broker/session.h"

/* Builds the sandbox and the gate, up to the point where the workload may be started. */
MUST_CHECK int launch(struct session *session, struct error *err);

/* Opens the store and forks the gate. What the session knows is added to `setup`. */
MUST_CHECK int launch_gate(struct session *session, struct gate_setup setup, struct error *err);

/* A sandbox_spec's make_network, for a network_policy or NULL. The sockets are those of enum
 * gate_socket. */
int launch_make_network(const void *context, struct parcel *made, struct error *err);
