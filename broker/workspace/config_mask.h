/* A repository's configuration as the workload sees it: without credentials, and without comments.
 */
#pragma once

#include "lib/base/buffer.h"

/* Adds the masked text. Says if the original has credentials, or may have as it cannot be read. */
bool config_mask(struct slice text, struct buffer *out);

/* Adds `text` with the changes that turn `before` into `after`. False if one cannot be read. */
MUST_CHECK bool config_carry_changes(struct slice before, struct slice after, struct slice text,
				     struct buffer *out);
