/* Finding all that git would execute on the host, or take commands from. */
#pragma once

#include "broker/workspace/guard.h"
#include "broker/workspace/repository.h"

/* Entries read in the `modules` and `worktrees` directories of one repository. */
#define GIT_GUARD_ENTRIES_MAX 4096

/* Guards a repository, its submodules and worktrees, and what their configuration names. */
MUST_CHECK int git_guard_repository(struct guard *guard, const struct repository *repository,
				    struct error *err);

/* Guards the system's and the user's configuration, and what it names as seen from `top`. */
MUST_CHECK int git_guard_user(struct guard *guard, const char *top, struct error *err);
