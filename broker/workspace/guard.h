/* Keeping a workload from changing files that the host will execute. */
#pragma once

#include "launch/ns/view.h"
#include "lib/policy/policy.h"

#define GUARD_PATHS_MAX 2048

/* Paths are the host's, and hold no links. */
struct guard {
	struct view *view;
	struct strings granted; /* by name, for writing */
	struct strings frozen;
	struct strings absent;		/* would be frozen, if they existed */
	struct strings git_configs;	/* frozen, and saved by the broker on git's behalf */
	struct strings git_directories; /* that the workload can change */
};

void guard_begin(struct guard *guard, struct view *view, const struct files_policy *files);

/* Freezes what `name` leads to from `directory`, and what the links directly within that lead to.
 */
MUST_CHECK int guard_path(struct guard *guard, const char *directory, const char *name,
			  struct error *err);

/* guard_path() for each of a list that ends with NULL. */
MUST_CHECK int guard_names(struct guard *guard, const char *directory, const char *const *names,
			   struct error *err);

/* Call last. A file that was granted only to lift its guard needs no mount, and is better without.
 */
void guard_finish(struct guard *guard);
void guard_free(struct guard *guard);
