/* The guest's first files: our init, and the modules that it loads. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/strings.h"

/* Sorted by name, the files in this directory are in the order of loading. */
#define INITRAMFS_MODULES "modules"

/* `out` is empty beforehand. */
MUST_CHECK int initramfs_make(struct slice init, const struct strings *modules, struct buffer *out,
			      struct error *err);
