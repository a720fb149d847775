/* The workload's environment: a list of NAME=VALUE. */
#pragma once

#include "lib/policy/policy.h"

/*
 * Starts with what is harmless of the caller's, for a workload in this home and directory.
 * `of_tree` holds a foreign tree's own variables, and is NULL on the host's system.
 */
void environment_begin(struct strings *environment, const char *home, const char *directory,
		       const struct strings *of_tree);

/* NULL if it is not set. */
const char *environment_get(const struct strings *environment, const char *name);

/* Adds or replaces. */
void environment_set(struct strings *environment, const char *name, const char *value);
void environment_apply(struct strings *environment, const struct env_policy *policy);
