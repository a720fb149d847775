/*
 * A run's way from one file of a log to the next. The old file ends with a signed checkpoint that
 * says so, and whichever run meets that next does what is left, so a crash at any step leaves one
 * chain. In each file a run's records follow a start record of its own.
 */
#pragma once

#include "lib/audit/writer.h"

struct rotation {
	char *path;			   /* of the log; holds no links */
	uint64_t rotate_bytes, keep_bytes; /* 0 for no bound */
	struct record start;		   /* points into `start_text` */
	struct buffer start_text;
	bool has_started;  /* in any file */
	bool is_announced; /* in this file */
};

/* Locks the log's current file, and adds the record to it. The first must be the run's start. */
MUST_CHECK int rotation_add(struct rotation *rotation, struct audit_writer *writer,
			    const struct record *record, struct error *err);

/* Ends the file, which another program has renamed, and goes on in `fd`, which is taken over. */
MUST_CHECK int rotation_follow_move(struct rotation *rotation, struct audit_writer *writer, int fd,
				    struct error *err);

void rotation_free(struct rotation *rotation);
