#pragma once

#include "broker/session.h"

/* Builds the sandbox and the gate, and starts the workload. Any failure leaves it unstarted. */
MUST_CHECK int launch(struct session *session, struct error *err);

/* A sandbox_spec's make_network: the sockets are those of enum gate_socket. */
int launch_make_network(const void *context, struct parcel *made, struct error *err);
