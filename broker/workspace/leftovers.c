/* What is new is told by its change time, which no workload can set. So nothing is listed before.
 */
#include "broker/workspace/leftovers.h"

#include <fcntl.h>

#include "broker/workspace/executed.h"
#include "broker/workspace/findings.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"

/*
 * Large, and made of code that the project runs in any case. They are searched only if they have
 * changed, and only for repositories: packages come with their authors' editor settings.
 */
static const char *const package_directories[] = { "/node_modules/", "/site-packages/" };

struct search {
	struct session *session;
	const struct guard *guard;
	struct timespec began;
	struct strings queue; /* breadth first, so that a ceiling cuts off only what lies deep */
	struct strings skipped, named;
	size_t entries;
	char *missed; /* the first directory that was not searched in full */
};

static bool is_recent(const struct search *search, struct timespec time)
{
	return time.tv_sec != search->began.tv_sec ? time.tv_sec > search->began.tv_sec
						   : time.tv_nsec >= search->began.tv_nsec;
}

static void miss(struct search *search, const char *path)
{
	if (!search->missed)
		search->missed = xstrdup(path);
}

static void name(struct search *search, const char *warning, const char *path, const char *detail)
{
	if (strings_contain(&search->named, path) || strings_contain(&search->guard->granted, path))
		return;
	if (search->named.count == LEFTOVERS_NAMED_MAX) {
		miss(search, path);
		return;
	}
	strings_add(&search->named, path);
	findings_warn(search->session, warning, path, "%s", detail);
}

static void name_file(struct search *search, const char *path)
{
	name(search, "executed-file", path,
	     "new or changed, and programs on the host take commands from it; read it first");
}

static void name_repository(struct search *search, const char *path)
{
	name(search, "new-repository", path,
	     "a new or changed repository; read its configuration and hooks before git runs there");
}

/* Of a directory, its entries count too. */
static bool has_changed(struct search *search, const char *path)
{
	scoped_dir DIR *directory = NULL;
	struct stat status;

	if (strings_contain(&search->guard->frozen, path) ||
	    untrusted_stat(AT_FDCWD, path, &status) < 0)
		return false;
	if (is_recent(search, status.st_ctim))
		return true;
	directory = S_ISDIR(status.st_mode) ? untrusted_list(AT_FDCWD, path) : NULL;
	for (const struct dirent *entry; directory && search->entries++ < LEFTOVER_ENTRIES_MAX &&
					 (entry = untrusted_next(directory));)
		if (untrusted_stat(dirfd(directory), entry->d_name, &status) == 0 &&
		    is_recent(search, status.st_ctim))
			return true;
	return false;
}

static bool is_within_packages(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(package_directories); i++)
		if (strstr(path, package_directories[i]))
			return true;
	return false;
}

static bool is_untouched_packages(const struct search *search, const char *path)
{
	scoped_free char *name = xformat("/%s/", pathname_last(path));
	struct stat status;

	return is_within_packages(name) && untrusted_stat(AT_FDCWD, path, &status) == 0 &&
	       !is_recent(search, status.st_ctim);
}

static void enqueue(struct search *search, const char *directory, const char *entry)
{
	scoped_free char *path = pathname_join(directory, entry);

	if (strings_contain(&search->skipped, path) || is_untouched_packages(search, path) ||
	    (strcmp(entry, "objects") == 0 && strstr(path, "/.git/")))
		return;
	if (search->queue.count < LEFTOVER_DIRECTORIES_MAX)
		strings_adopt(&search->queue, take_pointer(&path));
	else
		miss(search, path);
}

static void check_git_directory(struct search *search, const char *directory)
{
	scoped_free char *todo = pathname_join(directory, "rebase-merge/git-rebase-todo");
	bool is_guarded = strings_contain(&search->guard->git_directories, directory);

	/* `git rebase --continue` runs its exec lines. */
	if (has_changed(search, todo))
		name_file(search, todo);
	for (const char *const *file = executed_in_git_directories; !is_guarded && *file; file++) {
		scoped_free char *path = pathname_join(directory, *file);

		if (has_changed(search, path))
			name_repository(search, directory);
	}
}

static void check_names(struct search *search, const char *directory, const struct dirent *entry)
{
	struct slice first = slice_of(entry->d_name);

	for (const char *const *known = executed_in_projects; *known; known++) {
		scoped_free char *path = NULL;

		if (**known != *first.at || strcspn(*known, "/") != first.len ||
		    !slice_starts(slice_of(*known), first))
			continue;
		/* Where a link stands for the directory, it is the link that is judged. */
		path = pathname_join(directory, entry->d_type == DT_LNK ? entry->d_name : *known);
		if (has_changed(search, path))
			name_file(search, path);
	}
}

static void check_entry(struct search *search, const char *directory, const struct dirent *entry)
{
	scoped_free char *path = NULL;

	if (strcmp(entry->d_name, "HEAD") == 0 && git_is_directory(directory))
		check_git_directory(search, directory);
	if (strcmp(entry->d_name, ".git") != 0) {
		if (entry->d_type == DT_DIR)
			enqueue(search, directory, entry->d_name);
		return;
	}
	path = pathname_join(directory, entry->d_name);
	if (entry->d_type == DT_DIR) {
		check_git_directory(search, path);
		enqueue(search, path, "modules");
		enqueue(search, path, "worktrees");
	} else if (has_changed(search, path)) {
		name_repository(search, path);
	}
}

static void search_directory(struct search *search, const char *path)
{
	bool is_package =
		is_within_packages(path) && !is_within_packages(search->session->view.workspace);
	scoped_dir DIR *directory = untrusted_list(AT_FDCWD, path);
	struct stat status;

	/* Another user's directory is closed to the workload as it is to us. */
	if (!directory && errno != ENOENT && errno != ENOTDIR &&
	    (untrusted_stat(AT_FDCWD, path, &status) < 0 || status.st_uid == geteuid()))
		miss(search, path);
	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		if (search->entries++ >= LEFTOVER_ENTRIES_MAX) {
			miss(search, path);
			return;
		}
		if (!is_package)
			check_names(search, path, entry);
		check_entry(search, path, entry);
	}
}

/* The workload could not write in these, or they are searched as roots. */
static void list_skipped(struct search *search, const struct strings *roots)
{
	const struct view *view = &search->session->view;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++)
		if (step->kind == STEP_EMPTY || step->kind == STEP_SEAL ||
		    step->kind == STEP_FREEZE || strings_contain(roots, step->source) ||
		    (step_is_from_host(step) && !view_can_change(view, step->source)))
			strings_add(&search->skipped, step->source);
}

void leftovers_report(struct session *session, const struct guard *guard,
		      const struct strings *roots, struct timespec began)
{
	struct search search = { .session = session, .guard = guard, .began = began };

	/* Through a link too: only whether something is there is learnt. */
	strings_each(path, &guard->absent)
		if (faccessat(AT_FDCWD, *path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			name_file(&search, *path);
	list_skipped(&search, roots);
	strings_each(root, roots)
		strings_add(&search.queue, *root);
	for (size_t i = 0; i < search.queue.count; i++)
		search_directory(&search, search.queue.items[i]);
	if (search.missed)
		findings_warn(session, "search-incomplete", search.missed,
			      "the search for new files that the host would execute left this out, "
			      "and perhaps more");
	free(search.missed);
	strings_free(&search.queue);
	strings_free(&search.skipped);
	strings_free(&search.named);
}
