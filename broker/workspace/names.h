/* The names of files that the host's programs execute, or take commands from, unasked. */
#pragma once

#include <stdbool.h>

/* Is a path, relative to the top of a project, a guarded file or within a guarded directory? */
bool names_guard(const char *path);
