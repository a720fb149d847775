/*
 * Keeping the workload from the files under /etc that are not public and that the user could read.
 * Looking at every one is the longest step of a launch, so a thread does it beside the others.
 */
#pragma once

#include "launch/ns/view.h"

/* Once the sandbox and the gate have been forked. */
void etc_private_search(void);

/* Waits for the search, and covers what it has found. */
MUST_CHECK int etc_private_seal(struct view *view, struct error *err);
