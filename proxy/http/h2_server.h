#pragma once

#include "proxy/net/connection.h"

/* Serves HTTP/2 to the workload: each stream becomes an exchange. */
void h2_server_start(struct connection *connection);
