#pragma once

#include "lib/base/slice.h"

/* What a request for a lease comes to. It is borrowed for the length of the callback. */
struct grant {
	const char *failure; /* NULL if there is a value */
	struct slice value;
	uint64_t renew_ms, life_ms; /* from now; LEASE_FOREVER for never */
};

typedef void grant_receiver(void *context, uint64_t id, const struct grant *grant);
