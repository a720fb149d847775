/* Reading /proc/PID/mountinfo. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

struct mount_entry {
	uint64_t id;
	dev_t device; /* of its superblock, which stat() does not always give */
	char place[PATH_MAX];
};

/* A `pid` of 0 is this process. */
MUST_CHECK int mountinfo_read(pid_t pid, struct buffer *out);

/* Takes the next entry from the text. False at its end. */
bool mountinfo_next(struct slice *text, struct mount_entry *entry);
