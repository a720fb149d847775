/* Finding and replacing a placeholder in a credential header's value, inside Basic too. */
#pragma once

#include "lib/base/buffer.h"

bool swap_finds(struct slice value, struct slice placeholder);

/* Adds `value` to `out`, with `secret` wherever the placeholder was. */
void swap_header(struct slice value, struct slice placeholder, struct slice secret,
		 struct buffer *out);
