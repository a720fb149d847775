#include "broker/workspace/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "broker/git/support.h"
#include "broker/workspace/commondir.h"
#include "broker/workspace/config_save.h"
#include "broker/workspace/covers.h"
#include "broker/workspace/ephemeral.h"
#include "broker/workspace/executed.h"
#include "broker/workspace/file_system.h"
#include "broker/workspace/findings.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/git_guard.h"
#include "broker/workspace/kept.h"
#include "broker/workspace/leftovers.h"
#include "broker/workspace/subordinate.h"
#include "launch/environment.h"
#include "launch/ns/pins.h"
#include "launch/ns/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"

struct workspace {
	struct workspace_setup setup;
	struct git_support *git;
	struct repository repository;
	struct strings roots; /* the host's directories that the workload can change */
	struct guard guard;
	struct ephemeral ephemeral;
	struct kept kept;
	struct covers covers;
	struct timespec began;
	bool started;
	bool lends_kept; /* the kept files are in the sandbox that is there now */
};

/* The right to read a directory reaches all beneath it, brokered or not. */
static int check_brokered(const struct view *view, size_t first_added, struct error *err)
{
	for (const struct step *step = view->steps; step < view->steps + first_added; step++)
		for (size_t i = first_added; step->kind == STEP_BROKERED && i < view->count; i++)
			if (pathname_within(step->source, view->steps[i].source))
				return error_set(err,
						 "files.brokered: %s lies within the workspace's "
						 "repository, which is shared; move it out of %s",
						 step->source, view->steps[i].source);
	return 0;
}

static int plan_repository(struct workspace *workspace, struct error *err)
{
	struct repository *repository = &workspace->repository;
	const struct files_policy *files = &workspace->setup.policy->files;
	struct view *view = workspace->setup.view;
	size_t before = view->count;

	repository_find(repository, view);
	repository_share(repository, view, files);
	if (check_brokered(view, before, err) < 0 ||
	    ephemeral_plan(&workspace->ephemeral, &workspace->setup, repository->common, err) < 0)
		return -1;
	return view->count > before ? plan_covers(view, files, err) : 0;
}

static void list_roots(const struct view *view, struct strings *roots)
{
	for (const struct step *step = view->steps; step < view->steps + view->count; step++) {
		struct stat status;

		if (step_changes_host(step) && stat(step->source, &status) == 0 &&
		    S_ISDIR(status.st_mode))
			strings_add_once(roots, step->source);
	}
}

static int guard_root(struct workspace *workspace, const char *root, struct error *err)
{
	struct repository repository = { 0 };
	int result = guard_names(&workspace->guard, root, executed_in_projects, err);

	/* The workspace's own has been seen to. */
	if (result == 0 && strcmp(root, workspace->guard.view->workspace) != 0 &&
	    !strings_contain(&workspace->guard.git_directories, root) &&
	    repository_at(&repository, root))
		result = git_guard_repository(&workspace->guard, &repository, err);
	repository_free(&repository);
	return result;
}

static int guard_files(struct guard *guard, const struct strings *paths, struct error *err)
{
	strings_each(path, paths)
		if (guard_path(guard, "/", *path, err) < 0)
			return -1;
	return 0;
}

static int plan_guard(struct workspace *workspace, struct error *err)
{
	const char *top = workspace->repository.top;
	struct guard *guard = &workspace->guard;
	struct view *view = workspace->setup.view;

	guard_begin(guard, view, &workspace->setup.policy->files);
	if (guard_files(guard, &workspace->setup.policy->sources, err) < 0 ||
	    guard_files(guard, &workspace->setup.policy->network.ca_files, err) < 0 ||
	    guard_names(guard, view->callers_home, executed_in_home, err) < 0 ||
	    (view_can_change(view, view->callers_home) &&
	     guard_names(guard, view->callers_home, executed_in_projects, err) < 0) ||
	    git_guard_user(guard, top ? top : view->workspace, err) < 0 ||
	    git_guard_repository(guard, &workspace->repository, err) < 0)
		return -1;
	strings_each(root, &workspace->roots)
		if (guard_root(workspace, *root, err) < 0)
			return -1;
	guard_finish(guard);
	return 0;
}

static bool is_within_any(const char *path, const struct strings *roots)
{
	strings_each(root, roots)
		if (pathname_within(path, *root))
			return true;
	return false;
}

/*
 * A mount keeps its file from being renamed only in the namespaces that have the mount. From one
 * that does not, a hidden file can be given a name under which the next run shows it.
 */
static int check_hiding_holds(const struct workspace *workspace, struct error *err)
{
	const struct strings *roots = &workspace->roots;
	scoped_trail struct trail trail = { 0 };

	strings_each(hidden, &workspace->setup.policy->files.hide) {
		scoped_free char *path = pathname_join(workspace->setup.view->workspace, *hidden);
		bool can_move;

		trail_follow(path, &trail);
		can_move = is_within_any(trail.end, roots);
		strings_each(link, &trail.links)
			can_move |= is_within_any(*link, roots);
		if (trail.exists && can_move)
			return error_set(
				err,
				"files.hide: with sandbox.nested the workload could rename "
				"%s, and read it in the next run; move it out of the "
				"writable directories, or use --ephemeral",
				path);
	}
	return 0;
}

/* No other user is mapped into the sandbox, and root has no capability there. */
static void explain_powerless_root(const struct workspace *workspace)
{
	const struct view *view = workspace->setup.view;
	struct stat status;

	if (geteuid() != 0 || workspace->setup.quiet || stat(view->workspace, &status) < 0 ||
	    status.st_uid == 0 ||
	    (status.st_mode & (status.st_gid == getegid() ? S_IWGRP : S_IWOTH)) ||
	    !view_can_write(view, view->workspace))
		return;
	report("warning: the workload cannot write in %s, which belongs to user %u: root has no "
	       "privileges in the sandbox; run exeat as that user",
	       view->workspace, status.st_uid);
}

int workspace_plan(struct workspace **made, const struct workspace_setup *setup, struct error *err)
{
	struct workspace *workspace = *made = xalloc(sizeof(*workspace));

	workspace->setup = *setup;
	workspace->covers.setup = &workspace->setup;
	if (plan_repository(workspace, err) < 0)
		return -1;
	/* Before what is kept joins the view: the host never executes that. */
	list_roots(workspace->setup.view, &workspace->roots);
	if (workspace_keeps_pins_apart(workspace))
		view_add(setup->view, STEP_SCRATCH, PINS_TABLES, NULL);
	explain_powerless_root(workspace);
	if ((workspace->setup.policy->sandbox.nested && check_hiding_holds(workspace, err) < 0) ||
	    kept_plan(&workspace->kept, &workspace->setup, err) < 0 ||
	    plan_guard(workspace, err) < 0)
		return -1;
	return git_support_plan(&workspace->git, &workspace->setup, &workspace->repository, err);
}

static int inspect(struct workspace *workspace, struct error *err)
{
	return covers_restore(&workspace->covers, err) < 0
		       ? -1
		       : commondir_move_aside(&workspace->setup, &workspace->guard, err);
}

void workspace_inspect(struct workspace *workspace)
{
	struct error err;

	if (workspace && workspace->started && inspect(workspace, &err) < 0)
		workspace->setup.fail(workspace->setup.context, err.text);
}

static void explain_unshared(struct workspace *workspace)
{
	const struct repository *repository = &workspace->repository;

	if (repository->top && repository->common &&
	    !view_shows(workspace->setup.view, repository->common))
		findings_warn(
			&workspace->setup, "repository-not-shared", repository->top,
			"its .git leads to %s, which is not yours or does not lead back; if that "
			"is its repository, share it with --write",
			repository->common);
}

static void explain_foreign(struct workspace *workspace)
{
	strings_each(root, &workspace->roots) {
		scoped_fd int fd = open_without_links(AT_FDCWD, *root, O_PATH, 0);

		if (!file_system_is_foreign(fd))
			continue;
		findings_warn(&workspace->setup, "foreign-file-system", *root,
			      "its file system does not tell of every change, so a protected file "
			      "that is replaced is noticed late, and new files may go unnamed; "
			      "prefer a local one, or --ephemeral");
	}
}

static int move_in(struct workspace *workspace, struct error *err)
{
	if (kept_copy_in(&workspace->kept, &workspace->setup, err) < 0)
		return -1;
	workspace->lends_kept = true;
	return covers_update(&workspace->covers, err);
}

static void move_out(struct workspace *workspace)
{
	covers_end(&workspace->covers);
	if (workspace->lends_kept)
		kept_copy_out(&workspace->kept, &workspace->setup);
	workspace->lends_kept = false;
}

int workspace_start(struct workspace *workspace, struct error *err)
{
	if (move_in(workspace, err) < 0)
		return -1;
	explain_unshared(workspace);
	commondir_report_old(&workspace->setup, &workspace->guard);
	clock_gettime(CLOCK_REALTIME_COARSE, &workspace->began);
	workspace->started = true;
	explain_foreign(workspace);
	return inspect(workspace, err);
}

int workspace_drop_changes(struct workspace *workspace, struct error *err)
{
	/* The new init would pass over a file whose directory the workload has just closed. */
	if (inspect(workspace, err) < 0)
		return -1;
	move_out(workspace);
	return ephemeral_renew(&workspace->ephemeral, workspace->setup.view, err);
}

int workspace_restart(struct workspace *workspace, struct error *err)
{
	if (move_in(workspace, err) < 0)
		return -1;
	return inspect(workspace, err);
}

void workspace_sweep(struct workspace *workspace, struct parcel *old)
{
	ephemeral_sweep(&workspace->ephemeral, old);
}

bool workspace_keeps_pins_apart(const struct workspace *workspace)
{
	return workspace->roots.count && !workspace->setup.policy->sandbox.nested;
}

bool workspace_wants_renames(const struct workspace *workspace)
{
	return workspace->guard.git_configs.count > 0;
}

int workspace_on_rename(struct workspace *workspace, const char *from, const char *to,
			const struct record *who)
{
	return config_save(&workspace->setup, &workspace->guard, from, to, who);
}

/* Kept directories too, which are not among the roots. */
static void give_back(struct workspace *workspace)
{
	scoped_strings struct strings changed = { 0 };
	const struct view *view = workspace->setup.view;
	struct error err;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++)
		if (step_changes_host(step))
			strings_add_once(&changed, step->source);
	if (changed.count &&
	    subordinate_give_back(&view->ids, &changed, workspace->began, &err) < 0)
		findings_warn(&workspace->setup, "search-incomplete", view->workspace, "%s",
			      err.text);
}

static void take_stock(struct workspace *workspace)
{
	struct error err;

	findings_make_room(&workspace->setup);
	/* First, or a directory could be kept from all that follows by giving it away. */
	if (id_map_is_wide(&workspace->setup.view->ids))
		give_back(workspace);
	move_out(workspace);
	if (commondir_move_aside(&workspace->setup, &workspace->guard, &err) < 0)
		workspace->setup.fail(workspace->setup.context, err.text);
	leftovers_report(&workspace->setup, &workspace->guard, &workspace->roots, workspace->began);
}

void workspace_finish(struct workspace *workspace)
{
	if (!workspace)
		return;
	if (workspace->started)
		take_stock(workspace);
	ephemeral_finish(&workspace->ephemeral, &workspace->setup, workspace->started);
	kept_free(&workspace->kept);
	guard_free(&workspace->guard);
	strings_free(&workspace->roots);
	repository_free(&workspace->repository);
	free(workspace);
}
