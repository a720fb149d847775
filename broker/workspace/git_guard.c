#include "broker/workspace/git_guard.h"

#include <fcntl.h>

#include "broker/workspace/executed.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"

/* A program, and the script that it may be the interpreter of. */
#define COMMAND_WORDS 2

static const char *const path_keys[] = {
	"core.hookspath",
	"core.attributesfile",
	"init.templatedir",
	NULL,
};
static const char *const command_keys[] = {
	"core.fsmonitor",
	"core.editor",
	"core.pager",
	"core.sshcommand",
	"core.askpass",
	"sequence.editor",
	"credential*.helper",
	"gpg*.program",
	"diff.external",
	"diff.*.command",
	"diff.*.textconv",
	"merge.*.driver",
	"filter.*.clean",
	"filter.*.smudge",
	"filter.*.process",
	"hook.*.command",
	NULL,
};
/* Where git keeps data, and never another repository. */
static const char *const data_names[] = {
	"objects", "refs", "logs", "hooks", "info", "lfs", "rr-cache", "modules", "worktrees", NULL,
};

struct search {
	struct guard *guard;
	size_t entries;
	struct error *err;
};

static bool matches_any(const char *key, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (git_key_matches(key, *patterns))
			return true;
	return false;
}

static int guard_command(struct guard *guard, const char *top, const char *command,
			 struct error *err)
{
	scoped_free char *words = xstrdup(command);
	char *rest = NULL;

	for (int i = 0; i < COMMAND_WORDS; i++) {
		const char *word = strtok_r(i ? NULL : words, " \t\"'!", &rest);
		scoped_free char *path = word ? git_expand(top, word) : NULL;
		struct stat status;

		if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    guard_path(guard, top, path, err) < 0)
			return -1;
	}
	return 0;
}

/* The workspace cannot be frozen whole, so hooks that are kept at its top are taken by name. */
static int guard_loose_hooks(struct guard *guard, const char *path, struct error *err)
{
	scoped_free char *directory = git_resolve("/", path);

	return directory && pathname_within(guard->view->workspace, directory)
		       ? guard_names(guard, directory, executed_as_git_hooks, err)
		       : 0;
}

static int guard_reading(struct guard *guard, const struct git_reading *reading, const char *top,
			 struct error *err)
{
	strings_each(file, &reading->files)
		if (guard_path(guard, top, *file, err) < 0)
			return -1;
	for (size_t i = 0; i < reading->config.count; i++) {
		const struct git_entry *entry = &reading->config.entries[i];
		scoped_free char *path = NULL;

		if (!entry->value || !entry->value[0])
			continue;
		if (matches_any(entry->key, path_keys))
			path = git_expand(top, entry->value);
		if ((path && (guard_path(guard, top, path, err) < 0 ||
			      guard_loose_hooks(guard, path, err) < 0)) ||
		    (matches_any(entry->key, command_keys) &&
		     guard_command(guard, top, entry->value, err) < 0))
			return -1;
	}
	return 0;
}

/* A pointer file is frozen. A directory is pinned by the covers within it. */
static int guard_pointer(struct guard *guard, const char *top, struct error *err)
{
	scoped_free char *pointer = pathname_join(top, ".git");
	struct stat status;

	if (stat(pointer, &status) < 0 || !S_ISDIR(status.st_mode))
		return guard_path(guard, top, ".git", err);
	view_cover(guard->view, STEP_PIN, pointer);
	return 0;
}

/* `top` is NULL where only the directory itself can say which working tree it has. */
static int guard_own_files(struct guard *guard, const char *directory, const char *top,
			   struct error *err)
{
	static const char *const configs[] = { "config", "config.worktree" };
	scoped_git_reading struct git_reading reading = { 0 };
	scoped_free char *back = git_follow_pointer(directory, "gitdir", ""), *tree = NULL;
	const char *named;

	if (view_can_change(guard->view, directory))
		strings_add_once(&guard->git_directories, directory);
	if (guard_names(guard, directory, executed_in_git_directories, err) < 0 ||
	    (back && guard_path(guard, directory, "gitdir", err) < 0))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
		scoped_free char *path = pathname_join(directory, configs[i]);

		if (strings_contain(&guard->frozen, path))
			strings_add_once(&guard->git_configs, path);
		if (git_read(&reading, path, err) < 0)
			return -1;
	}
	named = git_config_get(&reading.config, "core.worktree");
	if (back)
		tree = pathname_parent(back);
	else if (named)
		tree = git_resolve(directory, named);
	if (tree && guard_pointer(guard, tree, err) < 0)
		return -1;
	if (!top)
		top = tree ? tree : directory;
	return guard_reading(guard, &reading, top, err);
}

static bool has_own_files(const char *directory)
{
	scoped_free char *config = pathname_join(directory, "config");
	scoped_free char *commondir = pathname_join(directory, "commondir");
	struct stat status;

	/* These are pinned, unlike HEAD, which a workload could remove to go unguarded next time.
	 */
	return (lstat(config, &status) == 0 && !S_ISDIR(status.st_mode)) ||
	       lstat(commondir, &status) == 0;
}

static int guard_directory(struct search *search, const char *directory, const char *top);

/* A submodule's name may hold slashes, so its directory lies at any depth. */
static int guard_beneath(struct search *search, const char *parent, const char *name)
{
	scoped_free char *path = pathname_join(parent, name);
	scoped_dir DIR *directory = untrusted_list(AT_FDCWD, path);
	scoped_strings struct strings children = { 0 };
	bool is_repository = directory && has_own_files(path);

	if (!directory && errno != EACCES)
		return 0;
	if (view_check_closed(search->guard->view, path, search->err) < 0)
		return -1;
	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		if (++search->entries > GIT_GUARD_ENTRIES_MAX)
			return error_set(
				search->err,
				"cannot protect the submodules and worktrees in %s: they have more "
				"than %d entries; remove those that are not in use",
				parent, GIT_GUARD_ENTRIES_MAX);
		if (entry->d_type == DT_DIR &&
		    !(is_repository && matches_any(entry->d_name, data_names)))
			strings_add(&children, entry->d_name);
	}
	close_dir(&directory);
	directory = NULL;
	strings_each(child, &children)
		if (guard_beneath(search, path, *child) < 0)
			return -1;
	return is_repository ? guard_directory(search, path, NULL) : 0;
}

static int guard_directory(struct search *search, const char *directory, const char *top)
{
	if (guard_own_files(search->guard, directory, top, search->err) < 0)
		return -1;
	if (!view_can_change(search->guard->view, directory))
		return 0;
	return guard_beneath(search, directory, "modules") < 0
		       ? -1
		       : guard_beneath(search, directory, "worktrees");
}

int git_guard_repository(struct guard *guard, const struct repository *repository,
			 struct error *err)
{
	struct search search = { .guard = guard, .err = err };

	if (repository->top && guard_pointer(guard, repository->top, err) < 0)
		return -1;
	if (!repository->common)
		return 0;
	if (strcmp(repository->directory, repository->common) != 0 &&
	    guard_own_files(guard, repository->directory, repository->top, err) < 0)
		return -1;
	return guard_directory(&search, repository->common, repository->top);
}

int git_guard_user(struct guard *guard, const char *top, struct error *err)
{
	scoped_git_reading struct git_reading reading = { .forgiving = true };
	scoped_strings struct strings paths = { 0 };

	strings_add(&paths, "/etc/gitconfig");
	git_list_user_configs(&paths);
	strings_each(path, &paths)
		if (git_read(&reading, *path, err) < 0)
			return -1;
	return guard_reading(guard, &reading, top, err);
}
