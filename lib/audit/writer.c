#include "lib/audit/writer.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/io.h"

#define TAIL_STEP 4096
#define LOCK_PAUSE_US 200
#define LOCK_ATTEMPTS 50000

static int resume_at(struct audit_writer *writer, off_t size, struct error *err)
{
	scoped_buffer struct buffer tail = { 0 };

	chain_init(&writer->chain);
	for (size_t want = TAIL_STEP; size > 0; want *= 2) {
		size_t len = size_min(want, (size_t)size);
		char *bytes = buffer_reserve(&tail, len);
		const char *newline, *line;

		if (pread(writer->fd, bytes, len, size - (off_t)len) != (ssize_t)len)
			return error_errno(err, "cannot read its last record");
		newline = memrchr(bytes, '\n', len - 1);
		if (!newline && len < (size_t)size && len < AUDIT_LINE_MAX)
			continue;
		line = newline ? newline + 1 : bytes;
		if (bytes[len - 1] != '\n')
			error_set(err, "it is cut short");
		else if (chain_resume(&writer->chain,
				      (struct slice){ line, (size_t)(bytes + len - 1 - line) },
				      err) == 0)
			break;
		error_prefix(err, "cannot continue from its last line");
		return error_remedy(err, "give --audit a new file");
	}
	writer->size = size;
	return 0;
}

/* Waits for about ten seconds at most: a run that was stopped in mid-write must not hang us. */
static int lock(struct audit_writer *writer, struct error *err)
{
	struct stat status;

	for (int attempt = 0; flock(writer->fd, LOCK_EX | LOCK_NB) < 0; attempt++) {
		if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
			return error_errno(err, "cannot lock it");
		usleep(LOCK_PAUSE_US);
	}
	writer->locked = true;
	if (fstat(writer->fd, &status) < 0)
		return error_errno(err, "cannot examine it");
	return status.st_size == writer->size ? 0 : resume_at(writer, status.st_size, err);
}

int audit_open(struct audit_writer *writer, int fd, const char *sandbox, struct error *err)
{
	*writer = (struct audit_writer){ .fd = fd, .size = -1 };
	(void)snprintf(writer->sandbox, sizeof(writer->sandbox), "%s", sandbox);
	return lock(writer, err) < 0 ? -1 : audit_commit(writer, err);
}

int audit_add(struct audit_writer *writer, const struct record *record, struct error *err)
{
	struct timespec now;

	if (!writer->locked && lock(writer, err) < 0)
		return -1;
	clock_gettime(CLOCK_REALTIME, &now);
	chain_write(&writer->chain, writer->sandbox, &now, record, &writer->pending);
	return 0;
}

int audit_commit(struct audit_writer *writer, struct error *err)
{
	int result = 0;

	if (!writer->locked)
		return 0;
	if (write_all(writer->fd, buffer_slice(&writer->pending).at, writer->pending.len) == 0) {
		writer->size += (off_t)writer->pending.len;
	} else {
		result = error_errno(err, "cannot write to it");
		if (ftruncate(writer->fd, writer->size) < 0)
			error_remedy(err, "its last line may be cut short");
		writer->size = -1;
	}
	buffer_clear(&writer->pending);
	flock(writer->fd, LOCK_UN);
	writer->locked = false;
	return result;
}

void audit_close(struct audit_writer *writer)
{
	close_fd(&writer->fd);
	buffer_free(&writer->pending);
}
