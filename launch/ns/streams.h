/* Init's part in giving the workload stand-ins for its standard streams. */
#pragma once

#include "launch/ns/mounts.h"

#define STANDARD_STREAMS 3

/* All zeroes passes the stream on as it is. */
struct stream_stand_in {
	enum {
		STAND_IN_NONE,
		STAND_IN_PIPE,
		STAND_IN_DEVICE, /* `path` in the view */
		STAND_IN_FILE,	 /* `path` on the host, through a read-only mount; input only */
	} kind;
	int pipe;
	char *path;
};

/* Before init closes what it has inherited. */
MUST_CHECK int streams_adopt_pipes(const struct stream_stand_in *stand_ins, struct error *err);

/* When the view is built, and before it is entered. */
MUST_CHECK int streams_reopen(const struct stream_stand_in *stand_ins, const struct mounts *mounts,
			      struct error *err);

/* Whoever reads the caller's file next goes on from where the workload stopped. */
void streams_hand_back_offset(void);
