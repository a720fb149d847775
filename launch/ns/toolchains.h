#pragma once

#include "launch/ns/view.h"

/* Shows, read-only, the programs on `search_path` and what they need in order to run. */
void toolchains_add(struct view *view, const char *search_path);
