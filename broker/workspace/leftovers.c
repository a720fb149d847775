/*
 * What is new is told by its change time, which no workload can set. So nothing is listed before.
 * A rename stamps a directory and its new parent but nothing within, so beneath any such pair an
 * old file may be new to its place.
 */
#include "broker/workspace/leftovers.h"

#include <fcntl.h>

#include "broker/workspace/executed.h"
#include "broker/workspace/findings.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/git_links.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"

/*
 * Large, and made of code that the project runs in any case. They are searched last, and only for
 * repositories: packages come with their authors' editor settings.
 */
static const char *const package_directories[] = { "node_modules", "site-packages" };

struct search {
	const struct workspace_setup *setup;
	const struct guard *guard;
	struct timespec began;
	struct git_links links;
	struct strings queue; /* breadth first, so that a ceiling cuts off only what lies deep */
	struct strings packages, skipped, pinned, named, git_directories;
	size_t entries, entries_max, directories_max;
	bool in_packages;
	bool index_changed; /* git enters any directory that an index lists as a submodule */
	char *missed;	    /* the first directory that was not searched in full */
};

enum age {
	AGE_OLD, /* or absent */
	AGE_UNSURE,
	AGE_NEW,
};

static bool is_recent(const struct search *search, const char *path)
{
	return untrusted_changed_since(path, search->began);
}

static void miss(struct search *search, const char *path)
{
	if (!search->missed)
		search->missed = xstrdup(path);
}

static void name(struct search *search, enum age age, const char *warning, const char *path,
		 const char *detail)
{
	if (age == AGE_OLD || strings_contain(&search->named, path) ||
	    strings_contain(&search->guard->granted, path))
		return;
	if (search->named.count == LEFTOVERS_NAMED_MAX) {
		miss(search, path);
		return;
	}
	strings_add(&search->named, path);
	if (age == AGE_NEW)
		findings_warn(search->setup, warning, path, "%s", detail);
	else
		findings_warn(search->setup, "maybe-moved", path,
			      "not new, but it may be new to this place, and programs on the host "
			      "take commands from it; read it unless you know it");
}

static void name_file(struct search *search, enum age age, const char *path)
{
	name(search, age, "executed-file", path,
	     "new or changed, and programs on the host take commands from it; read it first");
}

static void name_repository(struct search *search, enum age age, const char *path)
{
	name(search, age, "new-repository", path,
	     "a new or changed repository; read its configuration and hooks before git runs there");
}

static bool may_have_moved(const struct search *search, const char *path)
{
	scoped_free char *directory = pathname_parent(path);

	while (directory[1] && !strings_contain(&search->pinned, directory)) {
		scoped_free char *below = take_pointer(&directory);

		directory = pathname_parent(below);
		if (is_recent(search, below) && is_recent(search, directory))
			return true;
	}
	return false;
}

/* Of a directory, its entries count too. */
static enum age age_of(struct search *search, const char *path)
{
	scoped_dir DIR *directory = NULL;
	struct stat status;

	if (strings_contain(&search->guard->frozen, path) ||
	    untrusted_stat(AT_FDCWD, path, &status) < 0)
		return AGE_OLD;
	if (is_recent(search, path))
		return AGE_NEW;
	directory = S_ISDIR(status.st_mode) ? untrusted_list(AT_FDCWD, path) : NULL;
	for (const struct dirent *entry; directory && search->entries++ < search->entries_max &&
					 (entry = untrusted_next(directory));) {
		scoped_free char *within = pathname_join(path, entry->d_name);

		if (is_recent(search, within))
			return AGE_NEW;
	}
	/* The run that put it among the packages may have had no cause to search them. */
	return search->in_packages || may_have_moved(search, path) ? AGE_UNSURE : AGE_OLD;
}

static bool holds_packages(const char *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(package_directories); i++)
		if (strcmp(entry, package_directories[i]) == 0)
			return true;
	return false;
}

static void enqueue(struct search *search, const char *directory, const char *entry)
{
	scoped_free char *path = pathname_join(directory, entry);
	struct strings *list =
		!search->in_packages && holds_packages(entry) ? &search->packages : &search->queue;

	if (strings_contain(&search->skipped, path) ||
	    (strcmp(entry, "objects") == 0 && strstr(path, "/.git/") &&
	     git_is_directory(directory)))
		return;
	if (list->count < search->directories_max)
		strings_adopt(list, take_pointer(&path));
	else
		miss(search, path);
}

static void check_git_directory(struct search *search, const char *directory)
{
	scoped_free char *todo = pathname_join(directory, "rebase-merge/git-rebase-todo");
	scoped_free char *index = pathname_join(directory, "index");
	enum age newest = AGE_OLD;

	search->index_changed |= is_recent(search, index);
	/* `git rebase --continue` runs its exec lines. */
	name_file(search, age_of(search, todo), todo);
	if (strings_contain(&search->guard->git_directories, directory))
		return;
	for (const char *const *file = executed_in_git_directories; *file; file++) {
		scoped_free char *path = pathname_join(directory, *file);
		enum age age = age_of(search, path);

		newest = age > newest ? age : newest;
	}
	/* A bare one is no repository until its last part is added, whatever the others' age. */
	if (newest == AGE_OLD && !strstr(directory, "/.git") && is_recent(search, directory))
		newest = AGE_UNSURE;
	name_repository(search, newest, directory);
	strings_add(&search->git_directories, directory);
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
		name_file(search, age_of(search, path), path);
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
	} else {
		name_repository(search, age_of(search, path), path);
	}
}

static void search_directory(struct search *search, const char *path)
{
	scoped_dir DIR *directory = untrusted_list(AT_FDCWD, path);
	struct stat status;

	/* Another user's directory is closed to the workload as it is to us. */
	if (!directory && errno != ENOENT && errno != ENOTDIR &&
	    (untrusted_stat(AT_FDCWD, path, &status) < 0 || status.st_uid == geteuid()))
		miss(search, path);
	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		if (search->entries++ >= search->entries_max) {
			miss(search, path);
			return;
		}
		if (!search->in_packages)
			check_names(search, path, entry);
		check_entry(search, path, entry);
	}
}

static void search_queue(struct search *search, size_t factor)
{
	search->entries = 0;
	search->entries_max = LEFTOVER_ENTRIES_MAX * factor;
	search->directories_max = LEFTOVER_DIRECTORIES_MAX * factor;
	for (size_t i = 0; i < search->queue.count; i++)
		search_directory(search, search->queue.items[i]);
	strings_free(&search->queue);
}

static void search_packages(struct search *search)
{
	search->in_packages = true;
	strings_each(path, &search->packages)
		if (search->index_changed || is_recent(search, *path))
			strings_add(&search->queue, *path);
	search_queue(search, LEFTOVER_PACKAGES_FACTOR);
}

static void clear_links(struct search *search, const struct strings *git_directories)
{
	strings_each(directory, git_directories)
		if (!git_links_clear(&search->links, *directory))
			miss(search, *directory);
}

static void survey_view(struct search *search, const struct strings *roots)
{
	const struct view *view = search->setup->view;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++) {
		/* The workload could not write in these, or they are searched as roots. */
		if (step->kind == STEP_EMPTY || step->kind == STEP_SEAL ||
		    step->kind == STEP_FREEZE || strings_contain(roots, step->source) ||
		    (step_is_from_host(step) && !view_can_change(view, step->source)))
			strings_add(&search->skipped, step->source);
		if (step->kind == STEP_PIN || step_changes_host(step))
			strings_add(&search->pinned,
				    step->kind == STEP_PIN ? step->place : step->source);
	}
}

void leftovers_report(const struct workspace_setup *setup, const struct guard *guard,
		      const struct strings *roots, struct timespec began)
{
	struct search search = { .setup = setup,
				 .guard = guard,
				 .began = began,
				 .links = { .setup = setup, .began = began } };

	/* Through a link too: only whether something is there is learnt. */
	strings_each(path, &guard->absent)
		if (faccessat(AT_FDCWD, *path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			name_file(&search, AGE_NEW, *path);
	survey_view(&search, roots);
	strings_each(root, roots)
		strings_add(&search.queue, *root);
	search_queue(&search, 1);
	search_packages(&search);
	/* Last, since it stamps directories; and ours first, before any ceiling is reached. */
	clear_links(&search, &guard->git_directories);
	clear_links(&search, &search.git_directories);
	if (search.missed)
		findings_warn(setup, "search-incomplete", search.missed,
			      "the search for new files that the host would execute left this out, "
			      "and perhaps more");
	free(search.missed);
	strings_free(&search.packages);
	strings_free(&search.skipped);
	strings_free(&search.pinned);
	strings_free(&search.named);
	strings_free(&search.git_directories);
}
