#include "broker/ship/outbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "broker/ship/spool.h"
#include "broker/state.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/pathname.h"
#include "lib/policy/sections.h"

#define OUTBOX "outbox"
#define BOOKMARKS "shipped"
#define CURSOR "cursor.json"
#define POLICY "sink.yaml"

static int lock(struct slot *slot, const char *directory, int how, struct error *err)
{
	scoped_fd int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || flock(fd, how) < 0)
		return error_errno(err, "cannot lock %s", directory);
	*slot = (struct slot){ xstrdup(directory), pathname_join(directory, CURSOR), take_fd(&fd) };
	return 0;
}

int slot_take(struct slot *slot, const char *directory, struct error *err)
{
	return lock(slot, directory, LOCK_EX | LOCK_NB, err);
}

static int make_slot(struct slot *slot, const char *folder, const char *name, int how,
		     struct error *err)
{
	scoped_free char *relative = xformat("%s/%s", folder, name);
	scoped_free char *directory = state_make(relative, err);

	return directory ? lock(slot, directory, how, err) : -1;
}

static void print_route(const struct policy *policy, const struct sink *sink, struct buffer *out)
{
	struct printer printer = { .out = out };

	print_enter(&printer, "network");
	print_enter(&printer, "upstream");
	print_keys(&printer, upstream_keys, policy);
	buffer_add_text(out, "audit:\n  sinks:\n    - ");
	sink_print(sink, strlen("    - "), out);
	buffer_add_byte(out, '\n');
}

int outbox_add(struct slot *slot, const char *sandbox, const struct policy *policy,
	       const struct sink *sink, struct error *err)
{
	scoped_buffer struct buffer route = { 0 };
	scoped_free char *name = NULL, *path = NULL;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	name = xformat("%011" PRId64 ".%06ld-%s-%td", (int64_t)now.tv_sec, now.tv_nsec / 1000,
		       sandbox, sink - policy->audit.sinks);
	/* `--pending` may hold it for a moment, to find that it has no cursor yet. */
	if (make_slot(slot, OUTBOX, name, LOCK_EX, err) < 0)
		return -1;
	print_route(policy, sink, &route);
	path = slot_policy_path(slot);
	if (replace_file(path, 0600, buffer_slice(&route)) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int slot_take_bookmark(struct slot *slot, const char *log, const struct sink *sink,
		       struct error *err)
{
	scoped_free char *what =
		xformat("%s\n%s\n%s\n%s", sink->to, export_format_name(sink->format),
			sink->index ? sink->index : "", log);
	char name[DIGEST_HEX_LEN + 1];

	digest_hex(slice_of(what), name);
	if (make_slot(slot, BOOKMARKS, name, LOCK_EX | LOCK_NB, err) == 0)
		return 0;
	return err->code == EWOULDBLOCK ? error_set(err, "another exeat is sending it there") : -1;
}

static int is_slot(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int outbox_list(struct strings *directories, struct error *err)
{
	scoped_free char *outbox = state_path(OUTBOX, err);
	scoped_free struct dirent **entries = NULL;
	int count;

	if (!outbox)
		return -1;
	count = scandir(outbox, &entries, is_slot, alphasort);
	if (count < 0 && errno != ENOENT)
		return error_errno(err, "cannot list %s", outbox);
	for (int i = 0; i < count; i++) {
		strings_adopt(directories, pathname_join(outbox, entries[i]->d_name));
		free(entries[i]);
	}
	return 0;
}

uint64_t outbox_first_unsent(const char *log)
{
	scoped_strings struct strings directories = { 0 };
	uint64_t first = UINT64_MAX;
	struct error err;

	/* With no state directory there is no outbox. With one that cannot be read, who knows? */
	if (outbox_list(&directories, &err) < 0)
		return err.code ? 1 : UINT64_MAX;
	strings_each(directory, &directories) {
		scoped_free char *cursor = pathname_join(*directory, CURSOR);
		uint64_t seq = spool_first_unread(cursor, log);

		first = seq < first ? seq : first;
	}
	return first;
}

char *slot_policy_path(const struct slot *slot)
{
	return pathname_join(slot->directory, POLICY);
}

/* A crash can have left a draft of the cursor beside it. */
void slot_remove(const struct slot *slot)
{
	scoped_dir DIR *directory = opendir(slot->directory);

	unlink(slot->cursor);
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (is_slot(entry))
			unlinkat(slot->lock, entry->d_name, 0);
	rmdir(slot->directory);
}

void slot_release(struct slot *slot)
{
	if (!slot->directory)
		return;
	close_fd(&slot->lock);
	free(take_pointer(&slot->directory));
	free(take_pointer(&slot->cursor));
}
