#include "broker/workspace/covers.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "broker/workspace/findings.h"
#include "launch/ns/mounts.h"
#include "lib/base/alloc.h"

enum cover_state {
	COVER_ON,
	COVER_OFF,
	COVER_NO_PLACE,
};

struct cover {
	struct step step; /* borrows from the view */
	enum cover_state state;
};

static int root_of(const struct session *session)
{
	return session->sandbox.handles.fds[HANDLE_ROOT];
}

/* Any doubt counts as COVER_OFF, which ends in a new cover or in the end of the run. */
static enum cover_state look_at(const struct session *session, const char *place)
{
	scoped_fd int fd = open_without_links(root_of(session), place + 1, O_PATH | O_NOFOLLOW, 0);
	struct statx status;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP))
		return COVER_NO_PLACE;
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return COVER_OFF;
	return status.stx_attributes & STATX_ATTR_MOUNT_ROOT ? COVER_ON : COVER_OFF;
}

/* A new cover copies the mounts beneath it, so those must be back first. */
static int compare_covers(const void *left, const void *right)
{
	const struct step *a = &((const struct cover *)left)->step;
	const struct step *b = &((const struct cover *)right)->step;
	int order = strcmp(b->place, a->place);

	return order ? order : (int)a->kind - (int)b->kind;
}

static void add_directories(struct covers *covers, const char *place, const char *top)
{
	for (char *directory = pathname_parent(place);; directory = pathname_parent(directory)) {
		if (!pathname_within(directory, top) ||
		    strings_contain(&covers->directories, directory)) {
			free(directory);
			return;
		}
		strings_adopt(&covers->directories, directory);
	}
}

void covers_list(struct covers *covers, const struct session *session)
{
	const struct view *view = &session->view;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++) {
		bool is_cover = step_is_cover(step);
		scoped_free char *parent =
			is_cover || step->kind == STEP_READ ? pathname_parent(step->place) : NULL;
		const struct step *beneath = parent ? view_supplier(view, parent) : NULL;
		struct cover *cover;

		/* It protects nothing, and may never have been mounted. */
		if (step->kind == STEP_JOIN)
			continue;
		/* A read-only grant within a writable one is a cover in all but name. */
		if (!beneath || !step_is_from_host(beneath) ||
		    (!is_cover && beneath->kind != STEP_WRITE) ||
		    look_at(session, step->place) == COVER_NO_PLACE)
			continue;
		covers->items = xgrow(covers->items, covers->count, sizeof(*cover));
		cover = &covers->items[covers->count++];
		cover->step = *step;
		if (!is_cover)
			cover->step.kind = STEP_FREEZE;
		add_directories(covers, step->place, beneath->place);
	}
	if (covers->count)
		qsort(covers->items, covers->count, sizeof(struct cover), compare_covers);
}

void covers_watch(const struct covers *covers, const struct session *session,
		  struct directory_watch *watch)
{
	strings_each(directory, &covers->directories)
		directory_watch_add(watch, root_of(session), *directory + 1);
}

/* Returns 0 or an errno. */
static int mount_inside(const struct covers *covers, const struct session *session)
{
	const int *handles = session->sandbox.handles.fds;
	struct mounts mounts = { .root = root_of(session) };
	struct error err;

	if (setns(handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
	    setns(handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
		return errno;
	/* ENOENT: the host replaced the file again meanwhile, and the next look will see that. */
	for (size_t i = 0; i < covers->count; i++)
		if (covers->items[i].state == COVER_OFF &&
		    mounts_apply(&mounts, &covers->items[i].step, &err) < 0 && err.code != ENOENT)
			return err.code ? err.code : EIO;
	return 0;
}

/* A process with threads cannot enter a user namespace, and could never leave it. */
static int mount_from_child(const struct covers *covers, const struct session *session)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(mount_inside(covers, session));
	if (child < 0)
		return -1;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return errno ? -1 : 0;
}

int covers_restore(struct covers *covers, struct session *session, struct error *err)
{
	const char *lost = NULL;
	bool changed = false;

	for (size_t i = 0; i < covers->count; i++) {
		struct cover *cover = &covers->items[i];
		enum cover_state state = look_at(session, cover->step.place);

		changed |= state != cover->state;
		cover->state = state;
		if (state == COVER_OFF)
			lost = cover->step.place;
	}
	if (!lost)
		return changed;
	if (mount_from_child(covers, session) < 0)
		return error_errno(
			err, "stopped the sandbox: %s was replaced, and cannot be protected again",
			lost);
	for (size_t i = 0; i < covers->count; i++) {
		const struct step *step = &covers->items[i].step;

		/* What lies beneath a STEP_FILE is public: it is replaced only to suit the sandbox.
		 */
		if (covers->items[i].state == COVER_OFF && step->kind != STEP_PIN &&
		    step->kind != STEP_FILE)
			findings_warn(session, "cover-restored", step->place,
				      "it was replaced, and was within the workload's reach for a "
				      "moment");
	}
	return 1;
}

void covers_free(struct covers *covers)
{
	free(covers->items);
	strings_free(&covers->directories);
}
