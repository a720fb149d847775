/* Guarding the host from what a workload leaves behind. */
#pragma once

#include "broker/session.h"

/* Adds to the view, before anything is mounted. */
MUST_CHECK int workspace_plan(struct session *session, struct error *err);

/* The sandbox is sealed, and the workload not yet started. */
MUST_CHECK int workspace_start(struct session *session, struct error *err);

/*
 * Restores lost covers and moves a new commondir aside now, rather than when the loop next turns;
 * or fails the session. For use before the broker stops watching. Safe at any time.
 */
void workspace_inspect(struct session *session);

/* Must renames be trapped? Asked after workspace_plan(). */
bool workspace_wants_renames(const struct session *session);

/*
 * The workload is renaming a file onto one called config or config.worktree. Both paths are
 * absolute, as it spelled them. Returns -1 to let the kernel decide; else 0 if the rename has been
 * carried out for it, or an errno. `who` holds the caller's pid and exe, for a record to start
 * from.
 */
int workspace_on_rename(struct session *session, const char *from, const char *to,
			const struct record *who);

/*
 * The stages of a reset: when the old processes have ended; when the new sandbox is sealed; and
 * when its workload has been started. The last takes over the old sandbox's handles.
 */
MUST_CHECK int workspace_drop_changes(struct session *session, struct error *err);
MUST_CHECK int workspace_restart(struct session *session, struct error *err);
void workspace_sweep(struct session *session, struct parcel *old);

/* Every process of the sandbox has ended. Called after a failed launch too. */
void workspace_finish(struct session *session);
