/* The only way from the gate to an origin. */
#pragma once

#include "lib/audit/trouble.h"
#include "proxy/gate.h"
#include "proxy/net/stream.h"

enum dial_purpose {
	DIAL_RELAY,
	DIAL_HTTP,
	DIAL_HTTPS,
};

/* A connection to an origin, whose `connect` record is in the log. */
struct passage {
	struct stream *stream;
	struct destination to;
	uint64_t id, opened;
};

/* Writes the `close` record. Accepts NULL. */
void passage_close(struct passage *passage, bool reset);

/*
 * Resolves a destination that `rule` allows, judges its addresses, connects, logs, and for HTTPS
 * verifies the origin. `owner` is woken as things happen, and then calls dial_advance().
 */
struct dial *dial_start(struct gate *gate, const struct destination *to, const struct rule *rule,
			enum dial_purpose purpose, struct task *owner);

enum dial_result {
	DIAL_PENDING,
	DIAL_DONE,   /* `passage` is the caller's */
	DIAL_FAILED, /* `trouble` is filled in, and has been logged */
};

enum dial_result dial_advance(struct dial *dial, struct passage **passage, struct trouble *trouble);

/* Accepts NULL. */
void dial_free(struct dial *dial);
