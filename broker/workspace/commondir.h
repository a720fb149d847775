/*
 * A file called commondir makes git take its configuration and hooks from another directory. No
 * cover can keep one from being created, so a new one is moved aside.
 */
#pragma once

#include "broker/workspace/guard.h"
#include "broker/workspace/setup.h"

/* Only a linked worktree has a use for one. Any other may be left from a run that was killed. */
void commondir_report_old(const struct workspace_setup *setup, const struct guard *guard);

MUST_CHECK int commondir_move_aside(const struct workspace_setup *setup, const struct guard *guard,
				    struct error *err);
