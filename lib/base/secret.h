/* Memory for secrets: kept out of swap, core dumps and child processes, and wiped when freed. */
#pragma once

#include "lib/base/slice.h"

struct secret {
	char *bytes; /* followed by a NUL; NULL while there is no value */
	size_t len;
};

#define scoped_secret __attribute__((cleanup(secret_free)))

/* Replaces the value with `len` zeroes. */
void secret_alloc(struct secret *secret, size_t len);
void secret_set(struct secret *secret, struct slice value);
void secret_free(struct secret *secret);

static inline struct slice secret_slice(const struct secret *secret)
{
	return (struct slice){ secret->bytes, secret->len };
}
