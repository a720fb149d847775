/* The broker's end of its line to the gate, which it treats as it would a compromised one. */
#pragma once

#include "lib/base/channel.h"
#include "proxy/process.h"

struct session;

struct gate_link {
	pid_t pid; /* 0 once it has been reaped */
	int socket;
	struct channel channel;
	uint64_t sync_wanted, sync_answered;
	bool stopping;
};

/* The gate dies with the calling thread. */
MUST_CHECK int gate_link_spawn(struct gate_link *link, const struct gate_setup *setup,
			       struct error *err);

/* Waits until the gate has confined itself, and adds its CA's certificate, if it has one. */
MUST_CHECK int gate_link_await(struct gate_link *link, struct buffer *own_ca, struct error *err);

/* Hands it the sandbox's sockets, and serves it from the event loop. */
MUST_CHECK int gate_link_start(struct session *session, const struct parcel *sockets,
			       struct error *err);

/* Asks it to finish. The event loop stops when it has. */
void gate_link_stop(struct gate_link *link);

/* Kills it if it is still there. */
void gate_link_destroy(struct gate_link *link);
