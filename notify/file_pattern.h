#pragma once

#include <stdbool.h>

/* In a pattern, * stays within a name, and a name that is just ** stands for any number of them. */
bool file_pattern_matches(const char *pattern, const char *path);
