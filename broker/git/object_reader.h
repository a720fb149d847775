/* Reading objects from a store that a workload can rewrite. Each is checked against its id. */
#pragma once

#include "broker/git/object.h"
#include "broker/git/run.h"

#define GIT_OBJECT_BYTES_MAX ((size_t)8 << 20)
#define GIT_READERS_MAX 4

enum object_result {
	OBJECT_FOUND,
	OBJECT_MISSING, /* or forged, or too large */
	OBJECT_LATE,	/* asking again goes on waiting */
	OBJECT_BROKEN,	/* no object can be had from this reader */
};

/* Set the directory, and leave the rest zeroes. It must not move while it is in use. */
struct object_reader {
	const char *directory;
	struct git_process process;
	struct buffer received;
	size_t answer_len;     /* of the answer that was last handed out */
	struct git_id awaited; /* empty unless git owes an answer */
	uint64_t waited_ms;    /* for that answer */
	unsigned int failures;
};

struct git_object {
	struct slice type, bytes; /* valid until any reader is next used */
};

/* Waits no longer than until loop_now() is `until`. */
enum object_result object_reader_get(struct object_reader *reader, const struct git_id *id,
				     uint64_t until, struct git_object *object);

/* Ends its git and frees its memory. It may be used again. */
void object_reader_rest(struct object_reader *reader);
