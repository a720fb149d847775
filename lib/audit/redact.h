/*
 * Taking what look like credentials out of a command line. It goes by names and shapes, so it can
 * miss one. It never takes more than a word, so that a command cannot be hidden with it.
 */
#pragma once

#include "lib/base/buffer.h"

#define REDACTED "[redacted]"

/* Adds `argument` without them. `previous` is the argument before it, or empty. */
void redact_argument(struct slice previous, struct slice argument, struct buffer *out);
