/* What a sandbox sees: the default view, and what a policy adds to it and takes from it. */
#pragma once

#include "launch/ns/view.h"
#include "lib/policy/policy.h"

/* The workspace is the current directory. */
MUST_CHECK int plan_view(struct view *view, const struct files_policy *files, struct error *err);

/* The part that every view has: programs, libraries, /proc, /sys and /dev. */
void plan_system(struct view *view);

/* The caller's home directory, or NULL. */
const char *plan_host_home(void);
