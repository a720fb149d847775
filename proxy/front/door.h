/* What every way into a proxy does alike: finding whose a connection is, and turning one away. */
#pragma once

#include "lib/audit/trouble.h"
#include "proxy/front/plea.h"
#include "proxy/net/connection.h"

#define STATUS_NEEDS_TOKEN 407

/* Moves the connection to its client's gate, and returns 0; or logs why not, and gives a status. */
MUST_CHECK unsigned int door_enter(struct connection *connection,
				   const struct credentials *credentials, struct trouble *trouble);

/* Logs a refusal that names no destination. */
void door_log(const struct connection *connection, struct trouble *trouble);

/* The same for an opening that could not be read. */
void door_log_malformed(const struct connection *connection, const char *fault,
			struct trouble *trouble);

/* Adds an HTTP response that explains `trouble`, and says that the connection will close. */
void door_refuse(struct connection *connection, unsigned int status, struct slice method,
		 const struct trouble *trouble);

/* Sends what is waiting, and closes once the client has, or has had time to. */
void door_show_out(struct connection *connection);
