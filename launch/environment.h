/* The workload's environment: a list of NAME=VALUE. */
#pragma once

#include "lib/policy/policy.h"

/* Starts with what is harmless of the caller's, for a workload in this home and directory. */
void environment_begin(struct strings *environment, const char *home, const char *directory);

/* Adds or replaces. */
void environment_set(struct strings *environment, const char *name, const char *value);
void environment_apply(struct strings *environment, const struct env_policy *policy);
