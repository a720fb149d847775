/* A run's audit log, as the rest of the broker uses it. The broker is its only writer. */
#pragma once

#include "broker/audit/announce.h"
#include "broker/audit/fold.h"
#include "lib/audit/writer.h"
#include "lib/base/loop.h"

#define LOG_BYTES_DEFAULT (UINT64_C(4) << 30)

struct ledger {
	struct audit_writer writer;
	const char *path;
	struct announcer announcer;
	struct folder folder;
	/* If set, sees every record, folded or not. */
	void (*observe)(void *observer, const struct record *record);
	void *observer;
	struct task commit, unfold;
	bool unfold_due;
	uint64_t records;	   /* that this run has written, in all of the log's files */
	uint64_t bytes, bytes_max; /* of this run's records */
	/* In either case the event loop stops, and so the sandbox. A full log takes the last
	 * records. */
	bool full;
	bool failed;
	struct error failure;
};

/* Takes over `fd`. `path` is borrowed, for messages. */
MUST_CHECK int ledger_open(struct ledger *ledger, int fd, const char *path, const char *sandbox,
			   struct error *err);

/* The record is written by the end of this turn of the event loop. */
void ledger_add(struct ledger *ledger, const struct record *record);

/* Writes now. False if the log has failed or is full. */
bool ledger_commit(struct ledger *ledger);

/* Adds the records that stand for folded ones. */
void ledger_unfold(struct ledger *ledger);
void ledger_close(struct ledger *ledger);
