/* A run's secrets: their placeholders, and the leases that the gate is given on their values. */
#pragma once

#include <signal.h>

#include "broker/audit/ledger.h"
#include "launch/ns/view.h"
#include "lib/base/secret.h"
#include "lib/policy/policy.h"

/* What a request for a lease comes to. It is borrowed for the length of the callback. */
struct grant {
	const char *failure; /* NULL if there is a value */
	struct slice value;
	uint64_t renew_ms, life_ms; /* from now; LEASE_FOREVER for never */
};

struct store {
	const struct policy *policy;
	struct ledger *ledger;
	const sigset_t *callers_mask;
	struct strings placeholders; /* in the policy's order */
	struct strings hydrated;     /* inside: files that store_furnish() has put stand-ins at */
};

/* Makes the placeholders, and fails if a source is plainly unusable. It keeps no value. */
MUST_CHECK int store_open(struct store *store, const struct policy *policy, struct ledger *ledger,
			  const sigset_t *callers_mask, struct error *err);

/* Gives the workload the placeholders, and hides the files that values come from. */
MUST_CHECK int store_furnish(struct store *store, struct view *view, struct strings *environment,
			     struct error *err);

/* The sandbox is sealed, and `root` is its view. The workload has not yet started. */
MUST_CHECK int store_start(struct store *store, int root, struct error *err);

/* The workload is opening the hydrated file at `index`. The grant's value is its contents. */
void store_hydrate(struct store *store, size_t index,
		   void (*done)(void *context, uint64_t id, const struct grant *grant),
		   void *context, uint64_t id);

void store_lease(struct store *store, size_t index,
		 void (*done)(void *context, uint64_t id, const struct grant *grant), void *context,
		 uint64_t id);
void store_close(struct store *store);
