/* The one canonical form of a request's path. */
#pragma once

#include "lib/base/buffer.h"

enum path_form {
	PATH_PLAIN,
	/*
	 * Servers disagree on what it names: dot segments in any spelling, backslashes and the
	 * like. It may pass only where no rule looks at paths.
	 */
	PATH_AMBIGUOUS,
};

/* Adds the canonical form of `raw`, which starts with '/' and has no query, to `out`. */
enum path_form path_canonicalize(struct slice raw, struct buffer *out);
