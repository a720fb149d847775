/* Finding the file that a path in a trapped call leads to, within the sandbox's view. */
#pragma once

#include "notify/trap.h"

/* Makes `name`, relative to the caller's directory `dir`, absolute. Sets errno on failure. */
MUST_CHECK bool lookup_spell(const struct trap *trap, int dir, const char *name,
			     char path[PATH_MAX]);

/* The same, for a name at `from` in the caller's memory. */
MUST_CHECK bool lookup_copy_path(const struct trap *trap, int dir, uint64_t from,
				 char path[PATH_MAX]);

/* Follows the trap's `path` if that needs no waiting, and says whether it did. Any thread may. */
bool lookup_at_once(struct trap *trap);

/* Does the trap's `path` surely end on a plain mount? Much cheaper than following it. */
bool lookup_stays_plain(const struct trap *trap);

/* Follows it however long that takes, and goes on with `then` in the event loop. */
void lookup_then(struct trap *trap, void (*then)(struct trap *));

/* The name, free of links, of the file that was found. */
MUST_CHECK bool lookup_real_name(const struct trap *trap, char path[PATH_MAX]);
