/* Reading /proc/PID/mountinfo. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

#define MOUNTINFO_MAX ((size_t)16 << 20)

struct mount_entry {
	uint64_t id;
	dev_t device;	     /* of its superblock, which stat() does not always give */
	char root[PATH_MAX]; /* the part of the file system that shows */
	char place[PATH_MAX];
	struct slice type, options; /* the file system's own; they point into the text */
};

/* A `pid` of 0 is this process. */
MUST_CHECK int mountinfo_read(pid_t pid, struct buffer *out);

/* From one that is open, and goes on telling of the mounts that its opener saw. */
MUST_CHECK int mountinfo_reread(int fd, struct buffer *out);

/* Takes the next entry from the text. False at its end. */
bool mountinfo_next(struct slice *text, struct mount_entry *entry);
