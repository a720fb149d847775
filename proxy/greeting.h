/* Checking the first bytes that a workload sends. */
#pragma once

#include "proxy/net/connection.h"

enum greeting {
	GREETING_AWAITED,
	GREETING_ABSENT,  /* the stream ended, or failed, first */
	GREETING_REFUSED, /* and logged */
	GREETING_TLS,	  /* for the host that was dialled */
	GREETING_HTTPS,	  /* the same, and it offers HTTP */
	GREETING_OTHER,
};

/* Takes nothing from the stream. With `only_tls`, GREETING_OTHER is refused. */
enum greeting greeting_check(struct connection *connection, bool only_tls);
