/* Telling a credential by its look alone. Commit ids and digests do not have that look. */
#pragma once

#include "lib/base/slice.h"

/* Finds the first token of a well-known form. `secret` points into `text`, past its prefix. */
bool token_find(struct slice text, struct slice *secret);

/* Does it look generated, rather than like a word, a file's name or a digest? */
bool token_is_opaque(struct slice value);
