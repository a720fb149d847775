/*
 * Folding a flood of troubles into records with a count. Identical ones are always folded. Denials
 * and limits also share an allowance of bytes, and once that is spent they are told apart only by
 * their event and reason, so that no variety of them can fill the log.
 */
#pragma once

#include "lib/audit/record.h"
#include "lib/base/table.h"

#define FOLD_AFTER 10
#define FOLD_KINDS_MAX 1024
#define FOLD_BROAD_KINDS_MAX 128
#define FOLD_ALLOWANCE_MAX (UINT64_C(16) << 20)

/* All zeroes, then fold_init(). Times are in milliseconds. */
struct folder {
	struct table by_kind, by_broad_kind;
	struct fold *folds;
	int64_t allowance, balance; /* in bytes; the allowance comes back over a day */
	uint64_t refilled_at, pause;
};

/* `room` is how many bytes the log may hold. */
void fold_init(struct folder *folder, uint64_t room, uint64_t now);

/* True if the record was counted, and so should not be written. */
bool fold(struct folder *folder, const struct record *record, uint64_t now);

/* Says what a record took in the log. */
void fold_charge(struct folder *folder, const struct record *record, size_t bytes);

/* How long to wait before the next fold_flush(): ever longer while the allowance is spent. */
uint64_t fold_pause(struct folder *folder);

/* Gives `write` one record for each kind that was counted since the last time. */
void fold_flush(struct folder *folder, void (*write)(void *context, const struct record *record),
		void *context);
void fold_free(struct folder *folder);
