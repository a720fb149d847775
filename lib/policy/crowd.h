/*
 * An index by path, for a host that has many rules: a registry's packages, say. It passes over a
 * rule only if its path cannot match, and an earlier one is alike in all but path and methods.
 */
#pragma once

#include "lib/policy/rule.h"

#define STEM_SEGMENTS_MAX 6

struct crowd_search {
	const struct crowd_member *lists[STEM_SEGMENTS_MAX + 2];
	size_t list_count;
};

/* Borrows the bucket that starts at `first`. NULL if that is too short to need an index. */
struct crowd *crowd_new(const struct rule *first);

/* Accepts NULL. */
void crowd_free(struct crowd *crowd);

/* `path` is NULL if the question has none. False if the index cannot narrow the search. */
bool crowd_search(const struct crowd *crowd, struct path_readings *path,
		  struct crowd_search *search);

/* In the bucket's own order. */
const struct rule *crowd_search_next(struct crowd_search *search);
