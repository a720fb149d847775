#pragma once

#include "proxy/net/connection.h"

/* Accepts connections, up to the gate's ceiling, until the gate stops. */
void listener_start(struct gate *gate, int socket, void (*on_connection)(struct connection *));
