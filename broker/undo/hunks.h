/* Comparing texts, by the system's diff(1). Starting it takes a while, so it is given many at once.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct text_pair {
	struct buffer before, after;
	struct buffer hunks; /* of a unified diff, from the first "@@" on */
};

/* Fills in the hunks of each pair. Its files go in `folder`, and are gone again on return. */
MUST_CHECK int hunks_find(struct text_pair *pairs, size_t count, const char *folder,
			  struct error *err);
