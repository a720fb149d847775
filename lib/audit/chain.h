/* The hash chain: the start of every line, written and read in one place. */
#pragma once

#include <time.h>

#include "lib/audit/record.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"

#define AUDIT_VERSION 1
#define AUDIT_LINE_MAX ((size_t)1 << 20)

struct chain {
	uint64_t seq;		       /* of the last line; 0 if there is none */
	char hash[DIGEST_HEX_LEN + 1]; /* likewise; all zeroes if there is none */
};

void chain_init(struct chain *chain);

/* Adds the record's line, newline included, and moves the chain on. */
void chain_write(struct chain *chain, const char *sandbox, const struct timespec *time,
		 const struct record *record, struct buffer *out);

/* Checks that `line`, less its newline, comes next, and moves the chain on. */
MUST_CHECK int chain_check(struct chain *chain, struct slice line, struct error *err);

/* Takes the chain up after `line`, trusting it. */
MUST_CHECK int chain_resume(struct chain *chain, struct slice line, struct error *err);
