/* A proxy from start to end, and everything that the broker holds for it. */
#pragma once

#include "broker/serve/keep.h"
#include "broker/serve/settings.h"

struct server {
	struct session *session;
	const struct serve_settings *settings;
	bool is_ready; /* the first environment files are written */
	struct keep keep;
	struct buffer own_ca;
	struct buffer address; /* HOST:PORT, for clients to name the proxy by; empty if none can */

	TAILQ_HEAD(, client) clients;
	LIST_HEAD(, client) departed; /* until the gate has finished with them */
	struct table by_name;	      /* those that are served */
	struct table by_number;	      /* both kinds */
	uint32_t last_number;
	uint64_t last_order;
	uint64_t strangers, reloads, failed_reloads;
};

/* Serves until it is told to stop. Returns the exit status of `exeat serve`. */
int server_run(const struct policy *policy, struct serve_settings *settings);
