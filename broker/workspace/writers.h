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

/* `init` is the sandbox's first process. `pid` is set for WRITER_HOST. */
enum writer writers_find(struct slice locks, ino_t inode, pid_t init, pid_t *pid);

bool writers_has_open(pid_t pid, const struct stat *file);

/* A process of the host's that has the file open for writing, or 0. It asks every one. */
pid_t writers_find_holder(const struct stat *file, pid_t init);
