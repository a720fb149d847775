/* Asking git whether it ignores a path. */
#pragma once

#include <stdbool.h>

/*
 * True only if it does, and tracks nothing there. Without a repository, or without git, nothing is
 * ignored. `scratch` is a private folder.
 */
bool ignored_by_git(const char *path, bool is_directory, const char *scratch);
