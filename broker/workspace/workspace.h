/* Guarding the host from what a workload leaves behind. */
#pragma once

#include "broker/workspace/setup.h"

struct workspace;

/* Adds to the view, before anything is mounted. */
MUST_CHECK int workspace_plan(struct workspace **made, const struct workspace_setup *setup,
			      struct error *err);

/* The sandbox is sealed, and the workload not yet started. */
MUST_CHECK int workspace_start(struct workspace *workspace, struct error *err);

/*
 * Restores lost covers and moves a new commondir aside now, rather than when the loop next turns;
 * or fails the session. For use before the broker stops watching. Safe at any time.
 */
void workspace_inspect(struct workspace *workspace);

/* See launch/ns/pins.h. */
bool workspace_keeps_pins_apart(const struct workspace *workspace);

/* Must renames be trapped? Asked after workspace_plan(). */
bool workspace_wants_renames(const struct workspace *workspace);

/*
 * The workload is renaming a file onto one called config or config.worktree. Both paths are
 * absolute, as it spelled them. Returns -1 to let the kernel decide; else 0 if the rename has been
 * carried out for it, or an errno. `who` holds the caller's pid and exe, for a record to start
 * from.
 */
int workspace_on_rename(struct workspace *workspace, const char *from, const char *to,
			const struct record *who);

/*
 * The stages of a reset: when the old processes have ended; when the new sandbox is sealed; and
 * when its workload has been started. The last takes over the old sandbox's handles.
 */
MUST_CHECK int workspace_drop_changes(struct workspace *workspace, struct error *err);
MUST_CHECK int workspace_restart(struct workspace *workspace, struct error *err);
void workspace_sweep(struct workspace *workspace, struct parcel *old);

/* Every process of the sandbox has ended. Called after a failed launch too. */
void workspace_finish(struct workspace *workspace);
