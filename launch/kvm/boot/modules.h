/* The modules that a stock kernel needs before it can see our devices. */
#pragma once

#include "launch/kvm/boot/kernel.h"
#include "lib/base/strings.h"

/* Adds their files in the order of loading. `path` is where the kernel was read from. */
MUST_CHECK int modules_list(const char *path, const struct kernel *kernel, struct strings *files,
			    struct error *err);

/* Adds one to `out`, unpacked. */
MUST_CHECK int modules_read(const char *file, struct buffer *out, struct error *err);
