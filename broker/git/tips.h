/* Where a repository's refs point. */
#pragma once

#include "broker/git/object.h"

#define TIPS_BYTES_MAX ((size_t)16 << 20)
#define TIPS_LOOSE_MAX 16384

/*
 * Adds lines that begin with ids, among others: HEAD's first, then those of the refs and of the
 * stash's entries. Starts no process, unless the refs are in a reftable. False if some are missing.
 */
bool tips_read(const char *git_directory, struct buffer *lines);

/* The same for HEAD alone, if it is detached. */
void tips_read_head(const char *git_directory, struct buffer *lines);

/* Takes the next id from those lines. */
MUST_CHECK bool tips_next(struct slice *lines, struct git_id *id);
