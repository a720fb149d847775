/*
 * Git writes its logs, messages and locks through whatever links it finds in its directory. So one
 * that a workload leaves there would have the host's git overwrite any file of the user's.
 */
#pragma once

#include <time.h>

#include "broker/workspace/setup.h"

#define GIT_LINK_ENTRIES_MAX 100000
#define GIT_LINKS_NAMED_MAX 20

struct git_links {
	const struct workspace_setup *setup;
	struct timespec began;
	size_t entries, found; /* in all repositories together */
};

/*
 * Moves aside the links made since `began`, but not those of submodules and worktrees. Returns
 * false if some may have gone unnamed.
 */
bool git_links_clear(struct git_links *links, const char *git_directory);
