#include "broker/workspace/holds.h"

#include <fcntl.h>
#include <stdio.h>

#include "broker/undo/held.h"
#include "broker/workspace/findings.h"
#include "broker/workspace/harmless.h"
#include "broker/workspace/swap.h"
#include "broker/workspace/untrusted.h"
#include "broker/workspace/writers.h"
#include "lib/base/alloc.h"
#include "lib/base/random.h"

/* A file that is still being written is left alone this long, if the writer is not the host's. */
#define WRITING_MS 10
#define HOST_WRITING_MS 1000
#define RETRYING_MS 1000

/* Editors and git remove a file and write it anew. One that stays away longer has been deleted. */
#define SAVING_MS 1000

#define ASIDE "exeat-held-"
#define RANDOM_LEN 8

struct guarded {
	char *path;
	struct version host;   /* what the host has; or had, while `gone_at` is set */
	struct stat seen;      /* the file at that name when it was last read */
	bool is_opaque;	       /* too large to keep, so `seen` alone stands for it */
	bool is_free;	       /* it is only watched, and any change passes */
	bool is_new;	       /* the host never had it by its own doing */
	bool outlasts_removal; /* `host` comes back however long the name was empty */
	bool wants_swap;       /* the workload waits to write to it */
	int lease;
	uint64_t gone_at, waiting_since, host_writes_until;
	struct swapped *swap;
	LIST_ENTRY(guarded) entry;
};

/* The workload's file, mounted over the host's. Both follow the name if that is moved. */
struct swapped {
	struct guarded *owner; /* NULL once it has been */
	char *path;	       /* at which it was last seen */
	int inside, beneath;   /* O_PATH */
	struct version held;   /* what `inside` had when it was last judged */
	bool stands_in;	       /* the host has a file only so that ours has a place */
	bool is_doubtful, is_judged, is_held;
	bool is_let_through; /* its name is not guarded, and the host has `held` */
	LIST_ENTRY(swapped) entry;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_file(int fd, const struct stat *status)
{
	struct stat own;

	return fstat(fd, &own) == 0 && is_same_file(&own, status);
}

static void set_host(struct holds *holds, struct guarded *file, const struct version *version)
{
	holds->bytes += version->bytes.len - file->host.bytes.len;
	version_copy(&file->host, version);
	file->is_opaque = false;
}

static void set_held(struct holds *holds, struct swapped *swap, const struct version *version)
{
	holds->bytes += version->bytes.len - swap->held.bytes.len;
	version_copy(&swap->held, version);
}

/* A child of ours may hold the descriptor too, so closing it is not enough. */
static void release(struct guarded *file)
{
	if (file->lease >= 0)
		fcntl(file->lease, F_SETLEASE, F_UNLCK);
	close_fd(&file->lease);
}

/* False if somebody has it open for writing. */
static bool take_lease(const struct holds *holds, struct guarded *file, int found)
{
	scoped_free char *alias = NULL;
	bool is_busy;

	release(file);
	if (holds->is_final || holds->is_hurried || !S_ISREG(file->seen.st_mode))
		return true;
	alias = xformat("/proc/self/fd/%d", found);
	file->lease = open(alias, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file->lease >= 0 && watch_lease(file->lease, F_RDLCK) == 0) {
		if (file->lease > holds->finder->fd_max + holds->finder->fd_max / 2)
			release(file);
		return true;
	}
	is_busy = errno == EAGAIN;
	close_fd(&file->lease);
	return !is_busy;
}

static void end_swap(struct holds *holds, struct swapped *swap)
{
	if (swap->owner)
		swap->owner->swap = NULL;
	LIST_REMOVE(swap, entry);
	holds->swap_count--;
	holds->bytes -= swap->held.bytes.len;
	close_fd(&swap->inside);
	close_fd(&swap->beneath);
	version_free(&swap->held);
	free(swap->path);
	free(swap);
}

/* Where the name has got to, for free(); or NULL if it was removed or replaced. */
static char *whereabouts(const struct swapped *swap)
{
	scoped_free char *alias = xformat("/proc/self/fd/%d", swap->beneath);
	scoped_free char *path = pathname_read_link(alias);

	return path && !slice_ends(slice_of(path), SLICE(" (deleted)")) ? take_pointer(&path)
									: NULL;
}

static void lose_swap(struct holds *holds, struct guarded *file)
{
	struct swapped *swap = take_pointer(&file->swap);
	scoped_free char *moved_to = whereabouts(swap);

	swap->owner = NULL;
	file->outlasts_removal = true;
	if (moved_to) {
		task_wake(&holds->settle);
		return;
	}
	if (held_was_applied(holds->setup->store, file->path))
		judge_remember(holds->judge, file->path, &swap->held);
	pending_drop(holds->pending, file->path);
	end_swap(holds, swap);
}

static void let_go(struct holds *holds, const struct swapped *swap)
{
	const struct guarded *former = table_get(&holds->files, slice_of(swap->path));

	if (!former || !former->swap || former->swap == swap)
		pending_drop(holds->pending, swap->path);
}

/* Makes the workload's version the only one at the name. Returns 1 if it is. */
static int undo_swap(struct holds *holds, struct swapped *swap, int dir, const char *name,
		     struct error *err)
{
	scoped_version struct version inside = { 0 };

	if (version_read_open(swap->inside, &inside) < 0 || untrusted_make_writable(dir) < 0 ||
	    swap_replace(dir, name, swap->beneath, &inside) < 0)
		return errno == EAGAIN
			       ? 0
			       : error_errno(err,
					     "%s was moved, and its held contents cannot follow it",
					     swap->path);
	let_go(holds, swap);
	end_swap(holds, swap);
	return 1;
}

/* What lies beneath is the host's own only under its own name, or in a project that has moved. */
static bool fit_beneath(struct swapped *swap, const struct guarded *file,
			const struct sighting *sighting, const struct stat *status)
{
	scoped_version struct version stand_in = { 0 };

	if (strcmp(swap->path, file->path) == 0 ||
	    (!swap->is_let_through && sighting->project_is_new &&
	     strcmp(pathname_last(swap->path), pathname_last(file->path)) == 0))
		return !swap->is_let_through;
	harmless_stand_in(sighting->kind, file->path, &stand_in);
	if (!S_ISREG(status->st_mode) || S_ISLNK(file->host.mode) ||
	    swap_overwrite(swap->beneath, file->host.mode ? &file->host : &stand_in) < 0)
		return false;
	swap->stands_in = !file->host.mode;
	return true;
}

/* Returns 1 if the name may hold another file now. */
static int adopt_swap(struct holds *holds, struct guarded *file, const struct sighting *sighting,
		      const struct stat *status, struct error *err)
{
	struct swapped *swap;

	LIST_FOREACH(swap, &holds->swaps, entry)
		if (is_file(swap->beneath, status))
			break;
	if (!swap)
		return 0;
	if (swap->owner)
		swap->owner->swap = NULL;
	swap->owner = NULL;
	if (!fit_beneath(swap, file, sighting, status))
		return undo_swap(holds, swap, sighting->dir, pathname_last(file->path), err) < 0
			       ? -1
			       : 1;
	if (strcmp(swap->path, file->path) != 0)
		let_go(holds, swap);
	free(swap->path);
	swap->path = xstrdup(file->path);
	swap->owner = file;
	swap->is_judged = swap->is_let_through = false;
	file->swap = swap;
	return 0;
}

/*
 * Under a name that is not guarded the host is to have all that the workload writes. The mount
 * stays if it can, or a write that is under way would go to a file that has no name.
 */
static int let_through(struct holds *holds, struct swapped *swap, const char *path,
		       struct error *err)
{
	scoped_free char *parent = pathname_parent(path);
	scoped_version struct version inside = { 0 };
	scoped_fd int dir = -1;
	bool is_read = version_read_open(swap->inside, &inside) == 0;

	if (is_read && swap->is_let_through && version_equal(&inside, &swap->held))
		return 0;
	if (is_read && S_ISREG(inside.mode) && swap_overwrite(swap->beneath, &inside) == 0) {
		let_go(holds, swap);
		set_held(holds, swap, &inside);
		swap->is_let_through = true;
		return 0;
	}
	dir = open_without_links(AT_FDCWD, parent, O_PATH, 0);
	return undo_swap(holds, swap, dir, pathname_last(path), err);
}

int holds_settle(struct holds *holds, struct error *err)
{
	int result = 0;

	for (struct swapped *swap = LIST_FIRST(&holds->swaps), *next; swap; swap = next) {
		scoped_free char *path = swap->owner ? NULL : whereabouts(swap);

		next = LIST_NEXT(swap, entry);
		if (swap->owner)
			continue;
		if (!path)
			let_go(holds, swap);
		/* If it has gone further, the host took it there, and what was held stays held. */
		if (!path || !view_can_change(holds->setup->view, path))
			end_swap(holds, swap);
		else if (let_through(holds, swap, path, err) < 0)
			result = -1;
	}
	while (holds->is_final && !LIST_EMPTY(&holds->swaps))
		end_swap(holds, LIST_FIRST(&holds->swaps));
	return result;
}

void holds_stir(struct holds *holds)
{
	const struct swapped *swap;

	LIST_FOREACH(swap, &holds->swaps, entry)
		if (!swap->owner)
			task_wake(&holds->settle);
}

static void on_settle(void *context)
{
	struct holds *holds = context;
	struct guarded *file;
	struct error err;

	/* First, as a guarded name may be where a swapped file went. */
	watch_flush();
	/* No writer is left waiting because its file's directory has no watch. */
	LIST_FOREACH(file, &holds->all, entry) {
		if (file->wants_swap)
			release(file);
		file->wants_swap = false;
	}
	if (holds_settle(holds, &err) < 0)
		holds->setup->fail(holds->setup->context, err.text);
}

/* For what cannot be kept elsewhere. It goes to the top, where its new name means nothing. */
static int set_aside(struct holds *holds, const struct sighting *sighting,
		     const struct version *host, const char *why, struct error *err)
{
	scoped_fd int root = open_without_links(AT_FDCWD, sighting->root, O_PATH | O_DIRECTORY, 0);
	const char *name = pathname_last(sighting->path);
	char aside[sizeof(ASIDE) + RANDOM_LEN] = ASIDE;

	random_text(aside + strlen(ASIDE), RANDOM_LEN, ALPHABET_ALPHANUMERIC);
	if (untrusted_move(sighting->dir, name, root, aside) < 0)
		return errno == ENOENT
			       ? 0
			       : error_errno(err,
					     "read %s before any program on the host does, as it "
					     "cannot be held back",
					     sighting->path);
	findings_warn(holds->setup, "set-aside", sighting->path,
		      "programs on the host take commands from it, and %s, so it is now %s/%s", why,
		      sighting->root, aside);
	return host->mode && version_create(sighting->dir, name, host) < 0
		       ? error_errno(err, "cannot put %s back", sighting->path)
		       : 0;
}

static int too_much(const char *path, struct error *err)
{
	return error_set(
		err,
		"cannot guard %s: there are over %d such files, or %zu MiB of them; work in a "
		"smaller directory, or hide some",
		path, HOLDS_FILES_MAX, HOLDS_BYTES_MAX >> 20);
}

static bool may_wait(const struct holds *holds, struct guarded *file, uint64_t ms)
{
	if (!file->waiting_since)
		file->waiting_since = loop_now();
	return !holds->is_final && !holds->is_hurried && loop_now() - file->waiting_since <= ms;
}

/* Takes over `found`, which holds `written`. */
static int swap(struct holds *holds, struct guarded *file, const struct sighting *sighting,
		int *found, const struct version *written, const struct ruling *ruling,
		struct error *err)
{
	const struct version *accepted = &ruling->accepted;
	bool is_doubtful = !file->wants_swap, differs = !version_equal(accepted, written);
	scoped_version struct version stand_in = { 0 };
	const char *name = pathname_last(file->path);
	struct error cause;
	int beneath = -1;

	if (differs && !ruling->is_undecided &&
	    pending_put(holds->pending, sighting, accepted, written, is_doubtful, err) < 0) {
		if (set_aside(holds, sighting, accepted, "it cannot be kept elsewhere", &cause) < 0)
			*err = cause;
		return -1;
	}
	harmless_stand_in(sighting->kind, file->path, &stand_in);
	errno = EMLINK;
	if (!holds->is_final && holds->swap_count < HOLDS_SWAPPED_MAX &&
	    untrusted_make_writable(sighting->dir) == 0)
		beneath = swap_beneath(holds->setup, sighting, *found,
				       accepted->mode ? accepted : &stand_in);
	if (beneath < 0 && errno == EAGAIN && may_wait(holds, file, RETRYING_MS)) {
		pending_drop(holds->pending, file->path);
		return SIGHTING_AGAIN;
	}
	release(file);
	set_host(holds, file, accepted);
	file->waiting_since = 0;
	if (beneath >= 0) {
		file->swap = xalloc(sizeof(*file->swap));
		*file->swap = (struct swapped){ .owner = file,
						.path = xstrdup(file->path),
						.inside = take_fd(found),
						.beneath = beneath,
						.stands_in = !accepted->mode,
						.is_doubtful = is_doubtful };
		LIST_INSERT_HEAD(&holds->swaps, file->swap, entry);
		holds->swap_count++;
		return SIGHTING_AGAIN;
	}
	/* The workload would no longer read what it wrote, so it is not to go on. */
	if (holds->swap_count >= HOLDS_SWAPPED_MAX)
		error_set(err,
			  "stopped the sandbox: it has changed over %d guarded files; grant "
			  "their directory with --write, or use --review",
			  HOLDS_SWAPPED_MAX);
	else
		error_errno(err, "stopped the sandbox: cannot show it what it wrote to %s",
			    file->path);
	if (differs && ((ruling->is_undecided && pending_put(holds->pending, sighting, accepted,
							     written, is_doubtful, &cause) < 0) ||
			untrusted_replace(sighting->dir, name, accepted) < 0))
		return set_aside(holds, sighting, accepted, "it cannot be replaced", err) < 0 ||
				       !holds->is_final
			       ? -1
			       : 0;
	return holds->is_final ? 0 : -1;
}

static bool is_unchanged_opaque(const struct guarded *file, const struct stat *before)
{
	return file->is_opaque && is_same_file(before, &file->seen) &&
	       before->st_size == file->seen.st_size &&
	       memcmp(&before->st_ctim, &file->seen.st_ctim, sizeof(before->st_ctim)) == 0;
}

/* Its owner may have closed it to us, and can open it again. */
static int read_found(int found, const struct stat *status, struct version *version)
{
	scoped_free char *alias = xformat("/proc/self/fd/%d", found);
	int result = version_read_open(found, version);

	if (result == 0 || errno != EACCES || chmod(alias, status->st_mode | S_IRUSR) < 0)
		return result;
	result = version_read_open(found, version);
	version->mode = status->st_mode & (S_IFMT | 0777);
	chmod(alias, status->st_mode);
	return result;
}

/* Nobody can be writing to it. */
static int read_leased(const struct guarded *file, struct version *version)
{
	size_t size = (size_t)file->seen.st_size;
	ssize_t len;

	errno = EFBIG;
	if (size > VERSION_BYTES_MAX)
		return -1;
	len = pread(file->lease, buffer_reserve(&version->bytes, size + 1), size + 1, 0);
	/* It was written between the look at it and the lease. */
	if (len != (ssize_t)size)
		return version_read_open(file->lease, version);
	buffer_commit(&version->bytes, size);
	version->mode = file->seen.st_mode & (S_IFMT | 0777);
	return 0;
}

static bool is_as_judged(const struct swapped *swap)
{
	scoped_version struct version inside = { 0 };

	return version_read_open(swap->inside, &inside) == 0 && version_equal(&inside, &swap->held);
}

static void take_as_hosts(struct holds *holds, struct guarded *file,
			  const struct sighting *sighting, const struct version *found)
{
	scoped_version struct version stand_in = { 0 };

	harmless_stand_in(sighting->kind, file->path, &stand_in);
	if (file->swap && file->swap->stands_in && version_equal(found, &stand_in))
		return;
	if (file->swap && !version_equal(found, &file->host)) {
		struct swapped *swap = file->swap;

		swap->stands_in = false;
		/* Unless the workload has a change of its own, it sees the host's. */
		if (swap->is_judged && !swap->is_held && is_as_judged(swap) &&
		    swap_overwrite(swap->inside, found) == 0)
			swap->is_judged = false;
	}
	if (!file->swap)
		file->is_new = false;
	set_host(holds, file, found);
	if (sighting->kind != FILE_ENV)
		judge_remember(holds->judge, file->path, found);
}

static int judge_found(struct holds *holds, struct guarded *file, const struct sighting *sighting,
		       int *found, const struct version *written, bool must_swap, struct error *err)
{
	struct ruling ruling = { 0 };
	int result = 0;

	judge_change(holds->judge, sighting, file->is_new, &file->host, written, &ruling);
	if (sighting->kind == FILE_GIT_CONFIG && !(file->is_new && sighting->project_is_new) &&
	    !strstr(file->path, "/modules/"))
		pending_note_remotes(holds->pending, file->path, &file->host, &ruling.accepted);
	if (must_swap || !version_equal(&ruling.accepted, written)) {
		result = swap(holds, file, sighting, found, written, &ruling, err);
	} else {
		set_host(holds, file, written);
		file->waiting_since = 0;
	}
	version_free(&ruling.accepted);
	return result;
}

/* Looks at the file that the host sees at the name. */
static int judge_outside(struct holds *holds, struct guarded *file, const struct sighting *sighting,
			 int *found, const struct stat *status, bool *by_host, struct error *err)
{
	scoped_version struct version written = { 0 };
	struct stat before = file->seen;
	bool is_known = is_same_file(&before, status), is_busy;

	if (is_known && file->lease >= 0 && before.st_mode == status->st_mode && !file->wants_swap)
		return 0;
	file->seen = *status;
	*by_host |= is_known && loop_now() < file->host_writes_until;
	is_busy = !file->wants_swap && !take_lease(holds, file, *found);
	if (is_busy && !holds->is_final &&
	    (*by_host ? !holds->trust : may_wait(holds, file, WRITING_MS))) {
		file->seen = before;
		*by_host = false;
		return SIGHTING_AGAIN;
	}
	file->host_writes_until = 0;
	if ((file->lease >= 0 ? read_leased(file, &written)
			      : read_found(*found, status, &written)) < 0) {
		if (*by_host || file->is_free || is_unchanged_opaque(file, &before)) {
			set_host(holds, file, &(struct version){ 0 });
			file->is_opaque = true;
			return 0;
		}
		release(file);
		return set_aside(holds, sighting, &file->host,
				 "it is too large to hold, or not a file", err);
	}
	if (*by_host || file->is_free || (file->swap && !file->wants_swap)) {
		take_as_hosts(holds, file, sighting, &written);
		if (!file->swap)
			file->waiting_since = 0;
		return 0;
	}
	/* It reached the host's file by another way than our mount. */
	if (file->swap)
		end_swap(holds, file->swap);
	/* Whoever has a new file open could change it through a mapping, which stirs no watch. */
	return judge_found(holds, file, sighting, found, &written,
			   file->wants_swap || (is_busy && !is_known && !holds->is_final), err);
}

/* In place, or the workload's file would lose its mount. Returns 1 if it may, and has. */
static int give_to_host(struct holds *holds, struct guarded *file, const struct sighting *sighting,
			const struct version *accepted)
{
	struct swapped *swap = file->swap;
	bool in_place = S_ISREG(accepted->mode) && S_ISREG(file->seen.st_mode) && !holds->is_final;

	if (version_equal(accepted, &file->host))
		return 0;
	release(file);
	errno = ENOLCK;
	if (in_place ? swap_overwrite(swap->beneath, accepted) < 0
		     : !(holds->is_final || version_equal(accepted, &swap->held)) ||
			       untrusted_replace(sighting->dir, pathname_last(file->path),
						 accepted) < 0)
		return -1;
	if (sighting->kind == FILE_GIT_CONFIG && !file->is_new)
		pending_note_remotes(holds->pending, file->path, &file->host, accepted);
	set_host(holds, file, accepted);
	swap->stands_in = false;
	return !in_place;
}

static int keep_held(struct holds *holds, struct guarded *file, const struct sighting *sighting,
		     struct error *err)
{
	scoped_version struct version stand_in = { 0 };
	struct swapped *swap = file->swap;

	if (holds->is_final && swap->stands_in &&
	    untrusted_replace(sighting->dir, pathname_last(file->path), &stand_in) == 0)
		swap->stands_in = false;
	if (!swap->is_held) {
		pending_drop(holds->pending, file->path);
		return 0;
	}
	if (!swap->is_judged)
		return SIGHTING_AGAIN;
	harmless_stand_in(sighting->kind, file->path, &stand_in);
	return pending_put(holds->pending, sighting, swap->stands_in ? &stand_in : &file->host,
			   &swap->held, swap->is_doubtful, err);
}

/* Looks at the file that the workload sees there, which is another. */
static int judge_inside(struct holds *holds, struct guarded *file, const struct sighting *sighting,
			struct error *err)
{
	scoped_version struct version written = { 0 };
	struct swapped *swap = file->swap;
	struct ruling ruling = { 0 };
	struct stat status;
	int given = 0, result;

	if (fstat(swap->inside, &status) < 0 || read_found(swap->inside, &status, &written) < 0)
		return error_errno(err,
				   "stopped the sandbox: cannot hold back %s, of which at most %zu "
				   "MiB are kept",
				   file->path, VERSION_BYTES_MAX >> 20);
	if (!swap->is_judged || !version_equal(&written, &swap->held) ||
	    (holds->is_final && swap->is_held)) {
		set_held(holds, swap, &written);
		judge_change(holds->judge, sighting, file->is_new, &file->host, &written, &ruling);
		if (!judge_may_be_unfinished(holds->judge, &written))
			given = give_to_host(holds, file, sighting, &ruling.accepted);
		swap->is_judged =
			!(given < 0 && errno == EBUSY && may_wait(holds, file, RETRYING_MS)) &&
			!ruling.is_undecided;
		swap->is_held = !version_equal(&file->host, &written);
		version_free(&ruling.accepted);
	}
	if (swap->is_judged)
		file->waiting_since = 0;
	result = keep_held(holds, file, sighting, err);
	if (given > 0 || holds->is_final)
		end_swap(holds, swap);
	return holds->bytes > HOLDS_BYTES_MAX ? too_much(file->path, err) : result;
}

static void forget(struct holds *holds, struct guarded *file)
{
	if (file->swap)
		end_swap(holds, file->swap);
	release(file);
	holds->bytes -= file->host.bytes.len;
	table_remove(&holds->files, slice_of(file->path));
	LIST_REMOVE(file, entry);
	version_free(&file->host);
	free(file->path);
	free(file);
}

bool holds_is_swapped(const struct holds *holds, int dir, const char *path)
{
	const struct guarded *file = table_get(&holds->files, slice_of(path));
	struct stat status;

	return file && file->swap && untrusted_stat(dir, pathname_last(path), &status) == 0 &&
	       is_file(file->swap->beneath, &status);
}

void holds_forget(struct holds *holds, const char *path)
{
	struct guarded *file = table_get(&holds->files, slice_of(path));

	if (file)
		forget(holds, file);
}

static void note_gone(struct holds *holds, struct guarded *file, const struct sighting *sighting)
{
	bool is_config = strstr(file->path, "/.git/") &&
			 slice_starts(slice_of(pathname_last(file->path)), SLICE("config"));

	if (file->swap)
		lose_swap(holds, file);
	release(file);
	file->seen = (struct stat){ 0 };
	file->waiting_since = 0;
	if (!file->gone_at)
		file->gone_at = loop_now();
	/* A repository keeps its configuration for as long as it keeps its directory. */
	file->outlasts_removal |= is_config;
	if (!file->host.mode || holds->trust == TRUST_ALL || (is_config && sighting->dir < 0))
		forget(holds, file);
}

static struct guarded *add(struct holds *holds, const char *path)
{
	struct guarded *file = xalloc(sizeof(*file));

	*file = (struct guarded){ .path = xstrdup(path), .lease = -1, .is_new = true };
	table_put(&holds->files, slice_of(path), file);
	LIST_INSERT_HEAD(&holds->all, file, entry);
	return file;
}

static int refuse_more(struct holds *holds, const struct sighting *sighting, struct error *err)
{
	if (!holds->trust && sighting->kind != FILE_ENV &&
	    set_aside(holds, sighting, &(struct version){ 0 }, "too many others are guarded", err) <
		    0)
		return -1;
	return too_much(sighting->path, err);
}

int holds_examine(struct holds *holds, const struct sighting *sighting, bool *by_host,
		  struct error *err)
{
	struct guarded *file = table_get(&holds->files, slice_of(sighting->path));
	scoped_fd int found = -1;
	struct stat status;
	int result;

	*by_host = holds->trust == TRUST_ALL || (holds->trust == TRUST_UNSEEN && !file);
	if (sighting->kind)
		found = open_without_links(sighting->dir, pathname_last(sighting->path),
					   O_PATH | O_NOFOLLOW, 0);
	if (sighting->kind && found < 0 && errno != ENOENT && errno != EACCES)
		return error_errno(err, "cannot guard %s", sighting->path);
	if (found < 0 || fstat(found, &status) < 0 || S_ISDIR(status.st_mode) ||
	    S_ISSOCK(status.st_mode)) {
		if (file)
			note_gone(holds, file, sighting);
		return *by_host = false;
	}
	if (!file && (holds->files.count >= HOLDS_FILES_MAX || holds->bytes > HOLDS_BYTES_MAX))
		return refuse_more(holds, sighting, err);
	if (!file)
		file = add(holds, sighting->path);
	if (file->gone_at && !file->outlasts_removal && loop_now() - file->gone_at > SAVING_MS)
		set_host(holds, file, &(struct version){ 0 });
	file->gone_at = 0;
	file->is_free = sighting->kind == FILE_ENV ||
			judge_is_granted(holds->judge, file->path, sighting->unit);
	if (file->swap && !is_file(file->swap->beneath, &status))
		lose_swap(holds, file);
	if (!file->swap && !is_same_file(&file->seen, &status) &&
	    (result = adopt_swap(holds, file, sighting, &status, err)) != 0)
		return result < 0	 ? -1
		       : holds->is_final ? holds_examine(holds, sighting, by_host, err)
					 : SIGHTING_AGAIN;
	result = judge_outside(holds, file, sighting, &found, &status, by_host, err);
	if (file->wants_swap)
		release(file);
	file->wants_swap = false;
	if (result != SIGHTING_DONE)
		return result;
	if (file->swap)
		return judge_inside(holds, file, sighting, err);
	return file->lease >= 0 ? SIGHTING_LEASED : SIGHTING_DONE;
}

/* The writer goes on once the lease is released, which a swap does when it is safe to. */
static void on_lease_broken(void *context)
{
	scoped_buffer struct buffer locks = { 0 };
	struct holds *holds = context;
	struct guarded *file;
	bool is_listed = false;

	LIST_FOREACH(file, &holds->all, entry) {
		enum writer writer;

		if (file->lease < 0 || file->wants_swap ||
		    fcntl(file->lease, F_GETLEASE) == F_RDLCK)
			continue;
		if (!is_listed)
			writers_list(&locks);
		is_listed = true;
		writer = writers_find(buffer_slice(&locks), file->seen.st_ino,
				      holds->setup->sandbox->init);
		file->wants_swap = writer == WRITER_WORKLOAD && !file->is_opaque && !file->is_free;
		if (writer == WRITER_HOST)
			file->host_writes_until = loop_now() + HOST_WRITING_MS;
		if (!file->wants_swap)
			release(file);
		finder_wake(holds->finder, file->path);
	}
	if (is_listed)
		task_wake(&holds->settle);
}

void holds_begin(struct holds *holds)
{
	task_init(&holds->settle, on_settle, holds);
	watch_leases(on_lease_broken, holds);
}

void holds_release(struct holds *holds)
{
	struct guarded *file;

	LIST_FOREACH(file, &holds->all, entry)
		release(file);
}

void holds_free(struct holds *holds)
{
	task_cancel(&holds->settle);
	watch_leases(NULL, NULL);
	while (!LIST_EMPTY(&holds->all)) {
		close_fd(&LIST_FIRST(&holds->all)->lease);
		forget(holds, LIST_FIRST(&holds->all));
	}
	while (!LIST_EMPTY(&holds->swaps))
		end_swap(holds, LIST_FIRST(&holds->swaps));
	table_free(&holds->files, NULL);
}
