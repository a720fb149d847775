/* A hash table from bytes to pointers. It copies its keys. All zeroes is an empty table. */
#pragma once

#include "lib/base/slice.h"

struct table {
	struct table_entry **buckets;
	size_t bucket_count, count;
};

/* NULL if the key is absent. */
void *table_get(const struct table *table, struct slice key);

/* Adds or replaces. */
void table_put(struct table *table, struct slice key, void *value);
void table_remove(struct table *table, struct slice key);

/* Calls `release`, unless it is NULL, on each value, and leaves an empty table. */
void table_free(struct table *table, void (*release)(void *value));
