/* Changing the mounts of a sandbox that is running. */
#pragma once

#include "broker/workspace/setup.h"

/*
 * Runs `work` in a child that is privileged in the view's mount namespace, and waits for it. Both
 * return 0, or -1 with errno set.
 */
MUST_CHECK int inside_run(const struct workspace_setup *setup, int (*work)(void *context),
			  void *context);
