/* What a sandbox sees: the default view, and what a policy adds to it and takes from it. */
#pragma once

#include "launch/ns/view.h"
#include "lib/policy/policy.h"

/* The workspace is the current directory. */
MUST_CHECK int plan_view(struct view *view, const struct files_policy *files, struct error *err);

/* Plans the policy's covers. plan_view() does; call it again after showing more of the host. */
MUST_CHECK int plan_covers(struct view *view, const struct files_policy *files, struct error *err);

/* view_cover(), but an error if a directory on the way has been closed to us. */
MUST_CHECK int plan_cover(struct view *view, enum step_kind kind, const char *path,
			  struct error *err);

/* Fails for a place that the sandbox needs for itself. */
MUST_CHECK int plan_check_place(const char *place, struct error *err);

/* The part that every view has: programs, libraries, /proc, /sys and /dev. */
void plan_system(struct view *view);

/* The caller's home directory, or NULL. */
const char *plan_host_home(void);
