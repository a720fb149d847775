/* Where secrets come from. */
#pragma once

#include "lib/base/secret.h"
#include "lib/policy/policy.h"

#define SECRET_VALUE_MAX 16384

struct source {
	/* A value that is read afresh for every request. */
	bool is_volatile;
	/* The error must not hold the value. */
	int (*fetch)(const struct secret_source *from, struct secret *value, struct error *err);
};

extern const struct source source_env, source_file;
