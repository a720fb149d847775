/* Asking git whether it ignores a path. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* Copies the user's global rules to `scratch`, for a child that has no environment. Sets errno. */
MUST_CHECK int ignored_note_users_rules(const char *scratch);

/*
 * True only if it does, and tracks nothing there. Without a repository, or without git, nothing is
 * ignored. `scratch` is a private folder.
 */
bool ignored_by_git(const char *path, bool is_directory, const char *scratch);
