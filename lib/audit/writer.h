/* Appending to a log. Several runs may share one file; their records form one chain. */
#pragma once

#include "lib/audit/chain.h"

#define SANDBOX_ID_LEN 16

struct audit_writer {
	int fd;
	char sandbox[SANDBOX_ID_LEN + 1];
	struct chain chain;
	off_t size; /* of the file when the chain was last up to date */
	bool locked;
	struct buffer pending;
};

/* Takes over `fd`, a regular file opened for reading and appending, that is empty or a log. */
MUST_CHECK int audit_open(struct audit_writer *writer, int fd, const char *sandbox,
			  struct error *err);

/* The file stays locked from the first record until audit_commit(). */
MUST_CHECK int audit_add(struct audit_writer *writer, const struct record *record,
			 struct error *err);

/* Writes what was added. On failure the file is left as it was. */
MUST_CHECK int audit_commit(struct audit_writer *writer, struct error *err);
void audit_close(struct audit_writer *writer);
