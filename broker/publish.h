/* --publish: ports of the sandbox that can be reached from outside. */
#pragma once

#include "lib/base/address.h"
#include "lib/base/error.h"

#define PUBLISHED_PORTS_MAX 64

struct publication {
	bool has_address; /* otherwise both loopback addresses */
	struct address address;
	uint16_t host_port, port;
};

/* Reads [[ADDRESS:]HOSTPORT:]PORT. */
MUST_CHECK int publish_parse(const char *text, struct publication *publication, struct error *err);

/* Listens on the host, and sends the listeners to the gate. */
MUST_CHECK int publish_open(const struct publication *publication, int gate, struct error *err);
