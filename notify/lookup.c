#include "notify/lookup.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/base/pathname.h"
#include "notify/notifier.h"

/* The kernel gives up on a path with ".." in it if anything is renamed meanwhile. */
#define ATTEMPTS_MAX 16

/* These mean the caller's own descriptors, and would mean nothing to us. */
static const char *split_descriptor(const char *name, int *dir)
{
	struct slice text = slice_of(name);
	size_t skip = slice_starts(text, SLICE("/proc/self/fd/")) ? strlen("/proc/self/fd/")
		      : slice_starts(text, SLICE("/dev/fd/"))	  ? strlen("/dev/fd/")
								  : 0;
	struct slice rest = slice_skip(text, skip), digits;
	uint64_t number;

	slice_cut(&rest, '/', &digits);
	if (!skip || !slice_to_number(digits, INT_MAX, &number))
		return name;
	*dir = (int)number;
	return rest.at;
}

bool lookup_spell(const struct trap *trap, int dir, const char *name, char path[PATH_MAX])
{
	char link[32] = "cwd";
	size_t len = 0;

	name = split_descriptor(name, &dir);
	if (dir != AT_FDCWD)
		(void)snprintf(link, sizeof(link), "fd/%d", dir);
	if (name[0] != '/') {
		if (!process_read_link((pid_t)trap->call.pid, link, path)) {
			errno = ENOENT;
			return false;
		}
		len = strlen(path);
		if (name[0] && len > 1)
			path[len++] = '/';
	}
	errno = ENAMETOOLONG;
	return len < PATH_MAX && memccpy(path + len, name, '\0', PATH_MAX - len);
}

bool lookup_copy_path(const struct trap *trap, int dir, uint64_t from, char path[PATH_MAX])
{
	char name[PATH_MAX];

	return trap_copy_text(trap, from, name, sizeof(name)) &&
	       lookup_spell(trap, dir, name, path);
}

/* A nested sandbox has mounts of its own. Whatever is found there is still judged by identity. */
static int open_callers_root(const struct trap *trap)
{
	char link[32];

	(void)snprintf(link, sizeof(link), "/proc/%u/root", trap->call.pid);
	return open(link, O_PATH | O_CLOEXEC);
}

static void follow(struct trap *trap, uint64_t manner)
{
	bool nested = trap->notifier->nested;
	scoped_fd int callers_root = nested ? open_callers_root(trap) : -1;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC |
					 (trap->follows_last_link ? 0 : O_NOFOLLOW),
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | manner };

	trap->file = (int)syscall(SYS_openat2, nested ? callers_root : trap->notifier->root,
				  trap->path, &how, sizeof(how));
	if (trap->file >= 0 && statx(trap->file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
				     STATX_TYPE | STATX_INO | STATX_MNT_ID, &trap->status) < 0)
		close_fd(&trap->file);
	trap->error = trap->file < 0 ? errno : 0;
}

bool lookup_at_once(struct trap *trap)
{
	follow(trap, RESOLVE_CACHED);
	return trap->error != EAGAIN;
}

/* O_DIRECTORY makes the kernel walk the whole path, and then spare us a descriptor for a file. */
bool lookup_stays_plain(const struct trap *trap)
{
	const struct notifier *notifier = trap->notifier;
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_CACHED };

	for (size_t i = 0; i < notifier->plain_mount_count; i++) {
		const char *rest = pathname_within(trap->path, notifier->plain_mounts[i].place);
		scoped_fd int directory = -1;

		if (!rest || !*rest)
			continue;
		directory = (int)syscall(SYS_openat2, notifier->plain_mounts[i].top, rest + 1, &how,
					 sizeof(how));
		if (directory >= 0 || errno == ENOTDIR || errno == ENOENT)
			return true;
	}
	return false;
}

static void follow_patiently(struct trap *trap)
{
	for (int attempt = 0; attempt < ATTEMPTS_MAX && trap->error == EAGAIN; attempt++)
		follow(trap, 0);
}

void lookup_then(struct trap *trap, void (*then)(struct trap *))
{
	if (trap->file >= 0 || lookup_at_once(trap))
		then(trap);
	else
		notifier_defer(trap, follow_patiently, then);
}

bool lookup_real_name(const struct trap *trap, char path[PATH_MAX])
{
	char link[32];

	(void)snprintf(link, sizeof(link), "fd/%d", trap->file);
	return process_read_link(getpid(), link, path);
}
