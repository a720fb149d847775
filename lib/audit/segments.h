/* The earlier files of a rotated log. Each is named for the log and the seq of its first record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct listed_segment {
	uint64_t first_seq, bytes;
};

struct segments {
	struct listed_segment *items; /* oldest first; for free() */
	size_t count;
};

/* For free(). */
char *segment_path(const char *log, uint64_t first_seq);

/* Is this the name that a log's segment would have, if it began with that record? */
bool segment_is_named(const char *path, uint64_t first_seq);

/* `log` is absolute. */
struct segments segments_list(const char *log);
