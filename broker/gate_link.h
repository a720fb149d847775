/* The broker's end of its line to the gate, which it treats as it would a compromised one. */
#pragma once

#include "lib/audit/record.h"
#include "lib/base/channel.h"
#include "proxy/process.h"
#include "proxy/protocol.h"

struct session;

/* Whom a call of the gate's is for: the sandbox, or one of a proxy's clients. */
struct tenant {
	const struct policy *policy;
	struct store *store;
};

/* For a gate with clients. */
struct gate_hooks {
	bool (*find)(uint32_t client, struct tenant *tenant);
	void (*annotate)(struct record *record);
	bool (*on_call)(uint64_t id, struct slice payload); /* false if it is not valid */
};

struct gate_link {
	const struct gate_hooks *hooks; /* or NULL */
	pid_t pid;			/* 0 once it has been reaped */
	int socket;
	struct channel channel;
	uint64_t sync_wanted, sync_answered;
	uint64_t amended;	   /* the last amendment that is in force */
	struct task *amend_waiter; /* if set, woken when that changes */
	struct task deadline;	   /* for it to finish, or to say why it has not */
	uint64_t delivers_until;   /* after which it is given no more time */
	bool stopping, is_delivering, has_lost;
};

/* The gate dies with the calling thread. */
MUST_CHECK int gate_link_spawn(struct gate_link *link, const struct gate_setup *setup,
			       struct error *err);

/* Waits until the gate has confined itself, and adds its CA's certificate, if it has one. */
MUST_CHECK int gate_link_await(struct gate_link *link, struct buffer *own_ca, struct error *err);

/* Hands it the sandbox's sockets, and serves it from the event loop. */
MUST_CHECK int gate_link_start(struct session *session, const struct parcel *sockets,
			       struct error *err);

/* For any message that starts with an id. */
void gate_link_send(struct gate_link *link, enum gate_message type, uint64_t id, struct slice text);

/* See GATE_AMEND. */
void gate_link_amend(struct gate_link *link, uint64_t id, uint64_t revoked, struct slice snapshot);

/* Answers a call with a bare yes, or unless it is NULL, with `refusal`. */
void gate_link_reply(struct gate_link *link, uint64_t id, const char *refusal);

/* Serves a gate that has its sockets already. */
void gate_link_serve(struct session *session);

/* After a great deal was sent unasked: the gate is not to blame for not having read it yet. */
void gate_link_forgive_backlog(struct gate_link *link);
/* Writes the log, and then lets out what was waiting for that. */
void gate_link_acknowledge(struct session *session);

/*
 * Asks it to finish, with GATE_STOP or GATE_DRAIN. The event loop stops when it has. `patience_ms`
 * is how long it was set up to wait for open connections.
 */
void gate_link_stop(struct session *session, enum gate_message order, uint64_t patience_ms);

/* Kills it if it is still there. */
void gate_link_destroy(struct gate_link *link);
