/* Finding a Linux kernel for a guest, and reading its file. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define KERNEL_BYTES_MAX ((size_t)1 << 30)

struct kernel {
	struct buffer image; /* an ELF vmlinux; or a bzImage that only it can unpack */
	char *release;	     /* as `uname -r` gives it */
};

#define scoped_kernel __attribute__((cleanup(kernel_free)))

/* That of `running` if it is in `directory`, or else the newest there; readable ones come first. */
char *kernel_find(const char *directory, const char *running, struct error *err);

/* Returns a descriptor for a regular file, or -1. */
MUST_CHECK int kernel_open(const char *path, struct error *err);

MUST_CHECK int kernel_read(int fd, struct kernel *kernel, struct error *err);
void kernel_free(struct kernel *kernel);
