/* The guest's files: the sandbox's view, with a /dev, /proc and /sys of its own. */
#pragma once

#include "lib/base/error.h"

MUST_CHECK int files_enter_root(struct error *err);

/* Makes one of the kernel's own file systems. */
MUST_CHECK int files_mount(const char *type, const char *place, const char *options,
			   struct error *err);
