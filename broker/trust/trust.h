/* Which certificate authorities are trusted: by the gate, and by programs inside. */
#pragma once

#include "launch/ns/view.h"
#include "lib/policy/policy.h"

struct trust {
	struct buffer roots; /* PEM: the system's, then the extra ones */
	size_t system_len;
};

/* Leaves `roots` empty if nothing is inspected and the system's store will do as it is. */
MUST_CHECK int trust_load(struct trust *trust, const struct policy *policy, bool inspects,
			  struct error *err);

/* Has programs inside trust those roots and the sandbox's own CA, which may be empty. */
MUST_CHECK int trust_furnish(const struct trust *trust, struct slice own_ca, struct view *view,
			     struct strings *environment, struct error *err);
void trust_free(struct trust *trust);
