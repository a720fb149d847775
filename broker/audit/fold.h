/* Folding a flood of identical troubles into records with a count. */
#pragma once

#include "lib/audit/record.h"
#include "lib/base/table.h"

#define FOLD_AFTER 10
#define FOLD_KINDS_MAX 1024

/* All zeroes to begin with. */
struct folder {
	struct table by_kind;
	struct fold *folds;
};

/* True if the record was counted, and so should not be written. */
bool fold(struct folder *folder, const struct record *record);

/* Gives `write` one record for each kind that was counted since the last time. */
void fold_flush(struct folder *folder, void (*write)(void *context, const struct record *record),
		void *context);
void fold_free(struct folder *folder);
