/* A denial or a failure, in the words that the log, the terminal and the workload all get. */
#pragma once

#include "lib/audit/record.h"
#include "lib/policy/judge.h"

struct trouble {
	bool denied;	  /* by us; otherwise it was allowed, and failed */
	const char *code; /* the stable word: a denial's `reason`, a failure's `error` */
	const char *rule;
	char address[ADDRESS_TEXT_MAX];
	char detail[768], remedy[768];
};

void trouble_deny(struct trouble *trouble, const char *reason, const char *format, ...)
	PRINTF_LIKE(3, 4);
void trouble_fail(struct trouble *trouble, const char *error, const char *format, ...)
	PRINTF_LIKE(3, 4);
void trouble_remedy(struct trouble *trouble, const char *format, ...) PRINTF_LIKE(2, 3);

/* The arguments are those of verdict_explain(). */
void trouble_from_verdict(struct trouble *trouble, const struct verdict *verdict,
			  const struct access *access, const struct address *address);

/* The record borrows from `trouble`. */
void trouble_describe(const struct trouble *trouble, struct record *record);
