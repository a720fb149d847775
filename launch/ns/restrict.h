/* What init gives up for good before the workload exists. */
#pragma once

#include "launch/ns/view.h"
#include "lib/base/error.h"

/* Applies Landlock rules that say what the view's mounts say. Call inside the view. */
MUST_CHECK int restrict_files(const struct view *view, struct error *err);

/* Loads a compiled seccomp filter. If `listener` is not NULL, it gets the filter's listener. */
MUST_CHECK int restrict_calls(struct slice filter, int *listener, struct error *err);
