/*
 * Finding all that git would execute on the host, or take commands from.
 *
 * Mounting copies for hundreds of submodules or worktrees would take longer than the rest of a
 * launch. So their directory is frozen instead, until the guard has time for them.
 */
#pragma once

#include "broker/workspace/guard.h"

#define GIT_GUARD_AT_LAUNCH_MAX 16

/* Sees to the workspace's repository, and to what the system's and the user's configuration name.
 */
MUST_CHECK int git_guard_plan(struct guard *guard, struct error *err);

/* For each git directory that is the host's. */
MUST_CHECK int git_guard_directory(struct guard *guard, const char *path, bool is_live,
				   struct error *err);
