/* What the broker does for a proxy's gate beyond what it does for a sandbox's. */
#pragma once

#include "broker/serve/server.h"

/* Sets the hooks of the server's link to the gate. */
void desk_open(struct server *served);

/* Frees every client, which revokes its leases. */
void desk_close(struct server *served);
