/* Decoding the gzip and deflate content codings, a bounded piece at a time. */
#pragma once

#include "lib/base/buffer.h"

bool inflater_reads(struct slice coding);
struct inflater *inflater_new(void);

/* Adds at most a WINDOW to `out`. Returns what is wrong with the input, or NULL. */
const char *inflater_run(struct inflater *inflater, struct buffer *in, struct buffer *out);

/* Could the body properly end here? */
bool inflater_is_complete(const struct inflater *inflater);

/* Accepts NULL. */
void inflater_free(struct inflater *inflater);
