/* Who is waiting to write to a file that is leased: the one writer that a user can identify. */
#pragma once

#include <sys/stat.h>

#include "lib/base/buffer.h"

enum writer {
	WRITER_NONE, /* it did not wait */
	WRITER_HOST,
	WRITER_WORKLOAD,
};

/* Reads the kernel's list of locks, which takes milliseconds. */
void writers_list(struct buffer *locks);

/* `init` is the sandbox's first process. */
enum writer writers_find(struct slice locks, ino_t inode, pid_t init);
