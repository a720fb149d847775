/* Which changes to a repository's configuration cannot make the host's git run a program, or send
 * the user's work elsewhere. */
#pragma once

#include "lib/base/strings.h"

struct config_place {
	const char *directory;	     /* the git directory */
	const struct strings *trees; /* where a working tree may be put */
	bool is_new;		     /* the user has no habits in this repository yet */
};

/*
 * Adds `before` with the harmless ones among the changes that `after` has. That is `after` itself
 * if all are harmless, and `before` itself if none is, or if either cannot be read.
 */
void config_change_filter(const struct config_place *place, struct slice before, struct slice after,
			  struct buffer *out);

/* Adds the URLs of the remotes that only `after` has. */
void config_change_new_remotes(struct slice before, struct slice after, struct strings *urls);
