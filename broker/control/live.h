/* Changing the policy of a run. Each change is whole or not made at all, and is logged. */
#pragma once

#include "lib/policy/policy.h"

#define LIVE_RULES_MAX 4096

struct session;

/* All zeroes to begin with. */
struct live {
	struct policy *policy;		/* NULL until the first change */
	struct buffer reloaded;		/* a snapshot of what the flags last gave, if read again */
	struct strings allowed, denied; /* added since the launch; they outlast a reload */
	uint64_t revoked;		/* a bit for each secret */
	uint64_t serial;		/* of the last change that was sent to the gate */
};

/* The policy in force. It is valid until the next change. */
const struct policy *live_policy(const struct session *session);

/* Each undoes the other for the same rule. `warnings` gets what the user should know. */
MUST_CHECK int live_allow(struct session *session, const char *rule, struct strings *warnings,
			  struct error *err);
MUST_CHECK int live_deny(struct session *session, const char *rule, struct strings *warnings,
			 struct error *err);

MUST_CHECK int live_reload(struct session *session, struct strings *warnings, struct error *err);

/* For SIGHUP, which leaves only the log and standard error to say how it went. */
void live_reload_unasked(struct session *session);

MUST_CHECK int live_revoke(struct session *session, const char *secret, struct error *err);

void live_free(struct live *live);
