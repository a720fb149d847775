#pragma once

#include "proxy/net/connection.h"

/* Serves HTTP/1.1 to the workload: each request becomes an exchange. */
void h1_server_start(struct connection *connection);
