#include "broker/workspace/guard.h"

#include <fcntl.h>

#include "broker/workspace/git_files.h"
#include "broker/workspace/untrusted.h"
#include "launch/ns/plan.h"
#include "lib/base/alloc.h"

void guard_begin(struct guard *guard, struct view *view, const struct files_policy *files)
{
	guard->view = view;
	for (size_t i = 0; i < files->grant_count; i++) {
		char *source = files->grants[i].writable
				       ? git_resolve(view->workspace, files->grants[i].source)
				       : NULL;

		if (source)
			strings_adopt(&guard->granted, source);
	}
}

static int freeze(struct guard *guard, const char *path, struct trail *trail, struct error *err)
{
	struct view *view = guard->view;
	int cause;

	trail_follow(path, trail);
	cause = trail->exists ? 0 : errno;
	if (cause && cause != EACCES && trail->links.count == 0) {
		if (view_can_change(view, trail->end))
			strings_adopt(&guard->absent, pathname_spell_out("/", path));
		return 0;
	}
	if (trail->exists && strings_contain(&guard->granted, trail->end))
		return 0;
	if (guard->frozen.count >= GUARD_PATHS_MAX)
		return error_set(err,
				 "cannot protect %s: there are more than %d such files; work in a "
				 "smaller directory",
				 path, GUARD_PATHS_MAX);
	if (cause != ELOOP && view_can_change(view, trail->end))
		strings_add_once(trail->exists ? &guard->frozen : &guard->absent, trail->end);
	if (cause == EACCES)
		return plan_cover(view, STEP_FREEZE, path, err);
	/* A link to the workspace itself, or to what is above it, must not freeze all of it. */
	view_cover(view,
		   cause || pathname_within(view->workspace, trail->end) ? STEP_PIN : STEP_FREEZE,
		   path);
	return 0;
}

/* Hooks are often links to scripts that are kept in the tree. */
static int freeze_link_targets(struct guard *guard, const char *path, struct error *err)
{
	scoped_dir DIR *directory = untrusted_list(AT_FDCWD, path);
	scoped_trail struct trail trail = { 0 };

	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		scoped_free char *link =
			entry->d_type == DT_LNK ? pathname_join(path, entry->d_name) : NULL;

		if (link && freeze(guard, link, &trail, err) < 0)
			return -1;
	}
	return 0;
}

int guard_path(struct guard *guard, const char *directory, const char *name, struct error *err)
{
	scoped_free char *path = pathname_join(directory, name);
	scoped_trail struct trail trail = { 0 };

	if (freeze(guard, path, &trail, err) < 0)
		return -1;
	if (!trail.is_directory || strings_contain(&guard->granted, trail.end) ||
	    pathname_within(guard->view->workspace, trail.end))
		return 0;
	return freeze_link_targets(guard, trail.end, err);
}

int guard_names(struct guard *guard, const char *directory, const char *const *names,
		struct error *err)
{
	scoped_fd int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (; *names; names++) {
		struct slice rest = slice_of(*names), part;
		scoped_free char *first = NULL, *path = NULL;
		struct stat status;

		slice_cut(&rest, '/', &part);
		first = slice_dup(part);
		/* Nearly all are absent, which this learns with one call. */
		if (fstatat(fd, first, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT) {
			if (guard_path(guard, directory, *names, err) < 0)
				return -1;
			continue;
		}
		path = pathname_join(directory, *names);
		if (view_can_change(guard->view, path))
			strings_adopt(&guard->absent, take_pointer(&path));
	}
	return 0;
}

static bool is_writable_anyway(const struct guard *guard, const struct step *step)
{
	scoped_free char *parent = pathname_parent(step->place);
	struct stat status;

	if (step->kind != STEP_WRITE || strcmp(step->place, step->source) != 0 ||
	    lstat(step->source, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	strings_each(frozen, &guard->frozen)
		if (pathname_within(parent, *frozen))
			return false;
	return view_shows(guard->view, parent) &&
	       step_changes_host(view_supplier(guard->view, parent));
}

/* Nothing can be renamed onto a mount, and that is how git and most editors save. */
void guard_finish(struct guard *guard)
{
	for (size_t i = guard->view->count; i-- > 0;)
		if (is_writable_anyway(guard, &guard->view->steps[i]))
			view_remove(guard->view, i);
}

void guard_free(struct guard *guard)
{
	strings_free(&guard->granted);
	strings_free(&guard->frozen);
	strings_free(&guard->absent);
	strings_free(&guard->git_configs);
	strings_free(&guard->git_directories);
}
