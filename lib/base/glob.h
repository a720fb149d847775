/* Patterns in which only * is special. */
#pragma once

#include "lib/base/slice.h"

/* A * stands for any text. */
bool glob_matches_name(struct slice pattern, struct slice name);

/* A * stays within a name, and a name that is just ** stands for any number of them. */
bool glob_matches_path(struct slice pattern, struct slice path);
