/*
 * Private copies, mounted over what the workload must never reach: git's configuration and hooks,
 * and files with credentials. The host's changes are copied in, and the workload's are judged.
 */
#pragma once

#include "broker/workspace/env_mask.h"
#include "broker/workspace/judge.h"
#include "broker/workspace/pending.h"

/* Files and directories in one directory's copy. */
#define COPY_ENTRIES_MAX 1024

enum copy_kind {
	COPY_CONFIG, /* shown as a link, because git saves it by renaming a file onto it */
	COPY_HOOKS,  /* a whole directory */
	COPY_ENV,
};

struct copies {
	const struct workspace_setup *setup;
	struct judge *judge;
	struct pending *pending;
	struct env_lent lent;
	struct table by_path;
	LIST_HEAD(, copy) all;
	bool is_final; /* no workload is left, so no mount need be kept on */
};

/* Adds a cover to the view. `top` is the working tree that it lies in, or NULL. */
void copies_add(struct copies *copies, enum copy_kind kind, const char *path, const char *top,
		bool conceals);

/* Would the directory fit in a copy, with room to grow? */
bool copies_can_hold(const char *path);

/* Brings every copy up to date, and keeps it so or fails the run. Its cover is mounted. */
MUST_CHECK int copies_update(struct copies *copies, struct error *err);

/* For when the sandbox has gone, and its copies with it. */
void copies_stop(struct copies *copies);
void copies_free(struct copies *copies);
