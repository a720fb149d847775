/*
 * One file that is a copy in scratch space, and is written back whenever it changes. Programs save
 * a file by renaming another over it, which a mount would refuse.
 *
 * A file that has changed outside meanwhile is never overwritten. The workload's version is then
 * kept apart, for the rest of the run.
 */
#pragma once

#include "broker/workspace/setup.h"

/* A larger file of files.state is not kept. A granted one is written back only at exit. */
#define SYNCED_BYTES_MAX ((off_t)64 << 20)

enum synced_kind {
	SYNCED_STATE,
	SYNCED_GRANT, /* the host's edits come in too, and the file cannot be removed */
};

struct synced;

/* Would a copy do for this file of the host's? */
bool synced_suits(const char *path);

/* Copies the host's `path`, which holds no links, to `place`. NULL with errno set, if it cannot. */
struct synced *synced_begin(const struct workspace_setup *setup, enum synced_kind kind,
			    const char *path, const char *place);

/* The workload has ended. Writes back what is left, and says what could not be. */
void synced_finish(struct synced *file);
void synced_free(struct synced *file);
