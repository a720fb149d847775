/*
 * Git writes config.lock and renames it onto config. A rename would knock the cover off, in this
 * sandbox and in every other, so the judged copy is written into the file that is there.
 */
#include "broker/workspace/config_save.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>

#include "broker/workspace/config_change.h"
#include "broker/workspace/findings.h"
#include "broker/workspace/untrusted.h"
#include "lib/audit/trouble.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

#define LOCK_SUFFIX ".lock"
#define READERS_WAIT_MS 10

static int stat_inside(const struct workspace_setup *setup, const char *path, struct stat *status)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT };
	scoped_fd int fd = (int)syscall(SYS_openat2, setup->sandbox->handles.fds[HANDLE_ROOT], path,
					&how, sizeof(how));

	return fd < 0 ? -1 : fstat(fd, status);
}

/* The workload's spelling only chooses among our own paths, and is not used after that. */
static const char *find_config(const struct workspace_setup *setup, const struct guard *guard,
			       const char *spelling)
{
	struct stat meant, status;

	if (stat_inside(setup, spelling, &meant) < 0)
		return NULL;
	strings_each(config, &guard->git_configs)
		if (untrusted_stat(AT_FDCWD, *config, &status) == 0 && S_ISREG(status.st_mode) &&
		    status.st_dev == meant.st_dev && status.st_ino == meant.st_ino)
			return *config;
	return NULL;
}

/*
 * A reader that got the start of one harmless version and the end of another could be reading a
 * harmful one. A lease is granted only while nobody has the file open, and holds up those who try.
 */
static int exclude_readers(int fd)
{
	/* They announce themselves with a signal, so choose one that does nothing. */
	if (fcntl(fd, F_SETSIG, SIGURG) < 0)
		return -1;
	for (int waited = 0; fcntl(fd, F_SETLEASE, F_WRLCK) < 0; waited++) {
		/* The file system has no leases, or the file is another user's. */
		if (errno != EAGAIN) {
			errno = ENOLCK;
			return -1;
		}
		errno = EBUSY;
		if (waited == READERS_WAIT_MS)
			return -1;
		poll(NULL, 0, 1);
	}
	return 0;
}

static int put(int fd, struct slice text)
{
	if (lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, text.at, text.len) < 0)
		return -1;
	return ftruncate(fd, (off_t)text.len);
}

static int overwrite(int fd, struct slice old, struct slice new)
{
	int cause;

	if (exclude_readers(fd) < 0)
		return -1;
	if (put(fd, new) == 0)
		return 0;
	cause = errno;
	if (put(fd, old) == 0)
		errno = cause;
	return -1;
}

static int judge(struct slice old, struct slice new, struct strings *new_urls, struct error *err)
{
	scoped_git_config struct git_config before = { 0 };
	scoped_git_config struct git_config after = { 0 };

	if (git_config_parse(old, &before, err) < 0)
		return error_prefix(err, "the present file cannot be judged");
	if (git_config_parse(new, &after, err) < 0)
		return error_prefix(err, "the new file cannot be judged");
	return config_change_judge(&before, &after, new_urls, err);
}

static void suggest_grant(struct trouble *trouble, const char *config)
{
	scoped_buffer struct buffer word = { 0 };

	text_add_shell_word(&word, slice_of(config));
	trouble_remedy(trouble,
		       "the host's git obeys this file, so change it outside, or allow any "
		       "change with --write %s",
		       buffer_text(&word));
}

static int refuse(struct trouble *trouble, const char *config, const struct error *cause)
{
	trouble_deny(trouble, "git-config", "%s", cause->text);
	suggest_grant(trouble, config);
	return EACCES;
}

/* Returns 0 or an errno. */
static int save(const char *config, struct strings *new_urls, struct trouble *trouble)
{
	scoped_free char *parent = pathname_parent(config);
	scoped_free char *lock = xformat("%s" LOCK_SUFFIX, pathname_last(config));
	scoped_fd int directory = open_without_links(AT_FDCWD, parent, O_PATH, 0);
	scoped_buffer struct buffer old = { 0 };
	scoped_buffer struct buffer new = { 0 };
	scoped_fd int fd = -1;
	struct error err;
	int cause;

	if (untrusted_read(directory, lock, GIT_CONFIG_BYTES_MAX, &new) < 0) {
		error_errno(&err, "%s is not a regular file of at most %zu bytes", lock,
			    GIT_CONFIG_BYTES_MAX);
		return refuse(trouble, config, &err);
	}
	fd = open_without_links(directory, pathname_last(config), O_RDWR | O_NONBLOCK | O_NOCTTY,
				0);
	if (fd >= 0 && read_all(fd, GIT_CONFIG_BYTES_MAX, &old) == 0) {
		if (judge(buffer_slice(&old), buffer_slice(&new), new_urls, &err) < 0)
			return refuse(trouble, config, &err);
		if (overwrite(fd, buffer_slice(&old), buffer_slice(&new)) == 0)
			return unlinkat(directory, lock, 0) < 0 ? errno : 0;
	}
	cause = errno;
	trouble_fail(trouble, "git-config", "cannot save it: %s", strerror(cause));
	if (cause == ENOLCK || cause == EBUSY)
		suggest_grant(trouble, config);
	return cause;
}

int config_save(const struct workspace_setup *setup, const struct guard *guard, const char *from,
		const char *to, const struct record *who)
{
	scoped_free char *lock = xformat("%s" LOCK_SUFFIX, to);
	const char *config = strcmp(from, lock) == 0 ? find_config(setup, guard, to) : NULL;
	scoped_strings struct strings new_urls = { 0 };
	struct trouble trouble = { 0 };
	struct record record = *who;
	int result;

	if (!config)
		return -1;
	result = save(config, &new_urls, &trouble);
	record.event = EVENT_OPEN;
	record_text(&record, FIELD_PATH, config);
	record_text(&record, FIELD_ACTION, "save");
	if (!trouble.denied)
		record_text(&record, FIELD_DECISION, "allow");
	trouble_describe(&trouble, &record);
	ledger_add(setup->ledger, &record);
	if (!trouble.code)
		strings_each(url, &new_urls)
			findings_warn(setup, "new-remote", config, "it now names the remote %s",
				      *url);
	return result;
}
