/* One of a proxy's clients, as the broker knows it. */
#pragma once

#include "broker/serve/metrics.h"
#include "broker/serve/roster.h"
#include "broker/serve/server.h"

struct client {
	struct server *server;
	char *name;
	uint32_t number;       /* never given to another */
	struct policy *policy; /* as it was admitted, less its rules */
	struct parent_proxy parent;
	struct store store;
	struct strings variables;	 /* the placeholders */
	char terms[DIGEST_HEX_LEN + 1];	 /* see client_terms() */
	char rules[DIGEST_HEX_LEN + 1];	 /* of the last amendment */
	char handed[DIGEST_HEX_LEN + 1]; /* of what its environment file was made from */
	struct tally tally;
	bool has_departed;
	struct task farewell;
	TAILQ_ENTRY(client) entry;
	LIST_ENTRY(client) departed_entry;
};

/* A digest of all that cannot change under a client's open connections: all but its rules. */
void client_terms(const struct applicant *applicant, struct slice roots,
		  char digest[DIGEST_HEX_LEN + 1]);

/* Takes the applicant's policy. Nobody else knows of the client yet. NULL on failure. */
struct client *client_new(struct server *server, struct applicant *applicant, struct error *err);
void client_free(struct client *client);

/* For the log, where only one of several has a name. */
const char *client_logged_name(const struct client *client);
