/*
 * What is shown unasked may hold files that are not public and that the user could read. This keeps
 * the workload from them. Looking for them is the longest step of a launch, so a thread does it
 * beside the others.
 *
 * /etc is searched whole. /opt, /usr/local and the directories on PATH can hold a million files, so
 * there the search keeps to where people put files of their own.
 */
#pragma once

#include "launch/ns/view.h"

#define PRIVATE_SOFTWARE_ENTRIES_MAX 4096

/* In names from the root, for a directory that the user cannot write: /opt/tool/conf has three. */
#define PRIVATE_SYSTEM_DEPTH_MAX 3

/* Once the sandbox and the gate have been forked. */
void etc_private_search(void);

/* Waits for the search, and covers what it has found. */
MUST_CHECK int etc_private_seal(struct view *view, struct error *err);

/* Will this directory of the host's be sealed, or lie in one that is? It holds no links. */
bool etc_private_holds(const struct view *view, const char *directory);
