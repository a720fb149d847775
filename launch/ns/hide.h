/* What files.hide means on this host, now. */
#pragma once

#include "launch/ns/view.h"

#define HIDE_ENTRIES_MAX 2000000
#define HIDE_MATCHES_MAX 1024

/* Adds to view->hidden. Patterns are sought only in what shows, and in each directory only once. */
MUST_CHECK int hide_find(struct view *view, const struct strings *patterns, struct error *err);

/* For sandbox.nested, once the layers are planned: fails if a hidden file could be renamed. */
MUST_CHECK int hide_check_nested(const struct view *view, struct error *err);
