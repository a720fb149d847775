/* What the broker and the gate of a proxy say to each other beyond protocol.h. */
#pragma once

#include "lib/base/digest.h"
#include "lib/policy/parent_proxy.h"

/* The first byte of a GATE_AMEND, after its id. A name is a block with a length of one byte. */
enum order {
	ORDER_ADMIT,   /* a name and an admission. A client that had the name is dismissed */
	ORDER_AMEND,   /* a name, and what amend_gate() takes */
	ORDER_DISMISS, /* a name */
	ORDER_OPEN,    /* an empty name: every client is known, so connections may be accepted */
};

/* The first byte of a GATE_FRONT, after its id. */
enum front_call {
	FRONT_HEALTH,  /* answered, or failed, with a line to show */
	FRONT_METRICS, /* answered with Prometheus's text */
	FRONT_PARTED,  /* the number of a dismissed client, of which no more will be heard */
};

/* All that the gate knows of a client. It never knows a token, only its digest. */
struct admission {
	uint32_t number;
	struct slice digest;  /* empty if no token is needed */
	struct slice policy;  /* as policy_print() gives it */
	struct slice ceiling; /* the organisation's */
	struct slice roots;   /* PEM: trusted for its origins, beyond the system's */
	struct strings placeholders;
	struct parent_proxy parent;
	struct slice amendment; /* the same rules again, with where each was written */
};

void admission_encode(const struct admission *admission, struct buffer *out);

/* The slices point into `in`. The rest is the caller's to free, even after a failure. */
MUST_CHECK bool admission_decode(struct slice in, struct admission *admission);
