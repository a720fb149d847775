/* The deeds of one request. They leave together or not at all. */
#pragma once

#include "lib/audit/trouble.h"

struct listed_deed {
	struct deed deed;
	struct slice old_id, new_id; /* of a ref */
	struct verdict verdict;	     /* as of the last deeds_judge() */
	char *storage;
};

/* All zeroes is an empty list. */
struct deeds {
	struct listed_deed *items;
	size_t count;
	size_t size; /* roughly the memory that they take */
};

/* Copies the three texts. */
void deeds_add(struct deeds *deeds, struct deed deed, struct slice old_id, struct slice new_id);
void deeds_free(struct deeds *deeds);

/* `trouble` is that of the first to be refused. If none is, `rule` is the one to be metered. */
MUST_CHECK bool deeds_judge(struct deeds *deeds, const struct policy *policy, struct access access,
			    const struct rule **rule, struct trouble *trouble);

/* Why one deed does not leave, in a request that was refused with `cause`. */
void deeds_explain(const struct listed_deed *item, struct access access,
		   const struct trouble *cause, struct trouble *trouble);

/* Logs each. `request` has the fields that they share; the rest is NULL if it is allowed. */
void deeds_record(const struct deeds *deeds, const struct record *request,
		  const struct access *access, const struct trouble *cause);
