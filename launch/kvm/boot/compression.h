/* The ways in which distributions compress kernels and modules. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Does it start as gzip, xz, zstd or the kernel's kind of lz4 does? */
bool compression_is_known(struct slice packed);

/* Adds at most `max` bytes to `out`. Whatever follows the end of the stream is ignored. */
MUST_CHECK int compression_unpack(struct slice packed, size_t max, struct buffer *out,
				  struct error *err);
