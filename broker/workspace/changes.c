#include "broker/workspace/changes.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"

/* A larger file that was opened for writing is taken to have changed. */
#define COMPARED_FILE_MAX ((size_t)1 << 20)
#define COMPARED_BYTES_MAX ((size_t)256 << 20)

enum change {
	ADDED,
	CHANGED,
	DELETED,
	CHANGE_KINDS
};

static const char *const change_names[] = { "added", "changed", "deleted" };

struct listing {
	struct session *session;
	size_t counts[CHANGE_KINDS], total, entries, compared;
	bool incomplete;
	/* Of the layer being read. Paths are relative to both directories. */
	const struct step *step;
	int upper, lower;
	struct strings queue, replaced;
};

static void note(struct listing *listing, enum change change, const char *relative,
		 bool is_directory)
{
	struct session *session = listing->session;
	scoped_free char *full = pathname_spell_out(listing->step->source, relative);
	scoped_free char *path = xformat("%s%s", full, is_directory ? "/" : "");
	const char *rest = pathname_within(path, session->view.workspace);
	struct record record;

	listing->counts[change]++;
	if (++listing->total <= CHANGES_PRINTED_MAX && !session->settings->quiet)
		report("would have %s %s", change_names[change],
		       rest && rest[0] && rest[1] ? rest + 1 : path);
	if (listing->total > CHANGES_LOGGED_MAX)
		return;
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "discard");
	record_text(&record, FIELD_TYPE, change_names[change]);
	record_text(&record, FIELD_PATH, path);
	ledger_add(&session->ledger, &record);
}

static bool is_same_file(struct listing *listing, const char *path, const struct stat *old,
			 const struct stat *new)
{
	scoped_buffer struct buffer before = { 0 };
	scoped_buffer struct buffer after = { 0 };

	if (old->st_mode != new->st_mode || old->st_size != new->st_size ||
	    listing->compared > COMPARED_BYTES_MAX)
		return false;
	listing->compared += size_min((size_t) new->st_size, COMPARED_FILE_MAX);
	return untrusted_read(listing->lower, path, COMPARED_FILE_MAX, &before) == 0 &&
	       untrusted_read(listing->upper, path, COMPARED_FILE_MAX, &after) == 0 &&
	       slice_equal(buffer_slice(&before), buffer_slice(&after));
}

/* A new or deleted directory is one line, whatever it holds. So is a repository's own. */
static void compare(struct listing *listing, const char *path)
{
	struct stat old, new;
	bool existed = untrusted_stat(listing->lower, path, &old) == 0;

	if (untrusted_stat(listing->upper, path, &new) < 0) {
		listing->incomplete = true;
	} else if (S_ISCHR(new.st_mode)) {
		/* Overlayfs's mark for a deleted name. */
		if (existed)
			note(listing, DELETED, path, S_ISDIR(old.st_mode));
	} else if (!existed) {
		note(listing, ADDED, path, S_ISDIR(new.st_mode));
	} else if (S_ISDIR(old.st_mode) && S_ISDIR(new.st_mode) &&
		   strcmp(pathname_last(path), ".git") != 0) {
		if (old.st_mode != new.st_mode)
			note(listing, CHANGED, path, true);
		strings_add(&listing->queue, path);
	} else if (!is_same_file(listing, path, &old, &new)) {
		note(listing, CHANGED, path, S_ISDIR(new.st_mode));
	}
}

static void list_paths(struct listing *listing, DIR *directory, const char *path,
		       struct strings *paths)
{
	listing->incomplete |= !directory;
	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		if (++listing->entries > CHANGES_ENTRIES_MAX) {
			listing->incomplete = true;
			break;
		}
		strings_adopt(paths, pathname_join(path, entry->d_name));
	}
	strings_sort(paths);
}

/* A directory that was removed and made again has no marks for what it used to hold. */
static bool is_replaced(struct listing *listing, DIR *directory, const char *path)
{
	char mark;

	strings_each(above, &listing->replaced)
		if (pathname_within(path, *above))
			return true;
	if (fgetxattr(dirfd(directory), "user.overlay.opaque", &mark, 1) != 1 || mark != 'y')
		return false;
	strings_add(&listing->replaced, path);
	return true;
}

static void note_vanished(struct listing *listing, const char *path)
{
	scoped_dir DIR *directory = untrusted_list(listing->lower, path);
	scoped_strings struct strings paths = { 0 };
	struct stat status;

	list_paths(listing, directory, path, &paths);
	strings_each(old, &paths)
		if (untrusted_stat(listing->upper, *old, &status) < 0 &&
		    untrusted_stat(listing->lower, *old, &status) == 0)
			note(listing, DELETED, *old, S_ISDIR(status.st_mode));
}

static void compare_directory(struct listing *listing, const char *path)
{
	scoped_dir DIR *directory = untrusted_list(listing->upper, path);
	scoped_strings struct strings paths = { 0 };

	list_paths(listing, directory, path, &paths);
	strings_each(entry, &paths)
		compare(listing, *entry);
	if (directory && is_replaced(listing, directory, path))
		note_vanished(listing, path);
}

static void compare_layer(struct listing *listing, const struct step *step)
{
	scoped_free char *changes = pathname_join(step->layer, LAYER_CHANGES);

	listing->step = step;
	listing->upper = open_without_links(AT_FDCWD, changes, O_PATH, 0);
	listing->lower = open_without_links(AT_FDCWD, step->source, O_PATH, 0);
	strings_add(&listing->queue, ".");
	for (size_t i = 0; i < listing->queue.count; i++)
		compare_directory(listing, listing->queue.items[i]);
	strings_free(&listing->queue);
	strings_free(&listing->replaced);
	close_fd(&listing->upper);
	close_fd(&listing->lower);
}

void changes_report(struct session *session)
{
	const struct view *view = &session->view;
	struct listing listing = { .session = session };
	scoped_free char *summary = NULL;
	struct record record;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++)
		if (step->layer)
			compare_layer(&listing, step);
	summary = xformat("%s%zu added, %zu changed, %zu deleted",
			  listing.incomplete ? "at least " : "", listing.counts[ADDED],
			  listing.counts[CHANGED], listing.counts[DELETED]);
	if (!session->settings->quiet && (listing.total || listing.incomplete))
		report("thrown away: %s%s", summary,
		       listing.total > CHANGES_PRINTED_MAX ? "; the log names more" : "");
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "discard");
	record_text(&record, FIELD_DETAIL, summary);
	ledger_add(&session->ledger, &record);
}
