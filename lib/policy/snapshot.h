/*
 * The part of a policy that can change during a run: its allow and deny rules and network.private.
 * As bytes it can reach a gate, which can read no file.
 */
#pragma once

#include "lib/policy/policy.h"

/* Marks on open sockets refer to programs by number, so those in `numbered` keep their places. */
void snapshot_take(const struct policy *policy, const struct strings *numbered, struct buffer *out);

/* A policy with the snapshot's rules, which borrows all else from `launched`; or NULL. */
struct policy *snapshot_open(const struct policy *launched, struct slice snapshot,
			     struct error *err);

/* Frees the rules of a policy whose snapshot has been taken, and leaves it with none. */
void snapshot_drop_rules(struct policy *policy);

/* For what snapshot_open() gave. Accepts NULL. */
void snapshot_close(struct policy *policy);

/* Fails, naming the key, if `wanted` differs from `launched` in what no snapshot carries. */
MUST_CHECK int snapshot_check_rest(const struct policy *launched, const struct policy *wanted,
				   struct error *err);
