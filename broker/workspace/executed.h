/* The names of files that the host's programs execute, or take commands from, unasked. */
#pragma once

/* Each list ends with NULL. */
extern const char *const executed_in_projects[];
extern const char *const executed_in_home[];
extern const char *const executed_in_git_directories[];
extern const char *const executed_as_git_hooks[];
