#pragma once

#include "proxy/net/connection.h"

/* Finds where a redirected connection was headed, judges it, and hands it on or resets it. */
void opening_start(struct connection *connection);
