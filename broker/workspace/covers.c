#include "broker/workspace/covers.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "broker/workspace/file_system.h"
#include "broker/workspace/findings.h"
#include "launch/ns/mounts.h"
#include "lib/base/alloc.h"

enum cover_state {
	COVER_ON,
	COVER_OFF,
	COVER_NO_PLACE,
	COVER_OUT_OF_SIGHT, /* the workload may still hold a directory beyond the obstacle */
};

struct cover {
	struct step step; /* borrows from the view */
	enum cover_state state;
	bool was_lost, identified;
	struct statx identity; /* of what shows at its place while it is on */
};

/*
 * The top of a tree of the host's, held open. The directories above it are scratch space, which the
 * workload can close or rename.
 */
struct anchor {
	const char *place; /* borrows from the view */
	int fd;
};

static int root_of(const struct workspace_setup *setup)
{
	return setup->sandbox->handles.fds[HANDLE_ROOT];
}

/* The deepest anchor at or above `place`, which has one; and the way from there. */
static int anchor_for(const struct covers *covers, const char *place, const char **way)
{
	size_t depth = 0;
	int fd = -1;

	for (size_t i = 0; i < covers->anchor_count; i++) {
		const struct anchor *anchor = &covers->anchors[i];

		if (pathname_within(place, anchor->place) && strlen(anchor->place) > depth) {
			depth = strlen(anchor->place);
			fd = anchor->fd;
		}
	}
	*way = place[depth] ? place + depth + 1 : ".";
	return fd;
}

static int open_place(const struct covers *covers, const char *place)
{
	const char *way;
	int anchor = anchor_for(covers, place, &way);

	return open_without_links(anchor, way, O_PATH | O_NOFOLLOW, 0);
}

static bool is_absence(int cause)
{
	return cause == ENOENT || cause == ENOTDIR;
}

static bool is_same_file(const struct statx *a, const struct statx *b)
{
	return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
	       a->stx_dev_minor == b->stx_dev_minor;
}

/* A mount follows its file through a rename, so the one at this place may be another's. */
static enum cover_state look_at(const struct covers *covers, struct cover *cover)
{
	scoped_fd int fd = open_place(covers, cover->step.place);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0)
		return is_absence(errno) ? COVER_NO_PLACE : COVER_OUT_OF_SIGHT;
	if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
	    (cover->identified && !is_same_file(&status, &cover->identity)))
		return COVER_OFF;
	cover->identified = true;
	cover->identity = status;
	return COVER_ON;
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

/* The outermost of the host's trees that hold `place` with no scratch space between; or NULL. */
static const char *top_above(const struct view *view, const char *place)
{
	for (const char *top = NULL;; place = top) {
		scoped_free char *parent = pathname_parent(place);
		const struct step *step = view_supplier(view, parent);

		if (!step || !step_is_from_host(step))
			return top;
		top = step->place;
	}
}

static bool can_fall_off(const struct view *view, const struct step *step)
{
	scoped_free char *parent = NULL;
	const struct step *beneath;

	/* It protects nothing, and may never have been mounted. */
	if (step->kind == STEP_JOIN || (!step_is_cover(step) && step->kind != STEP_READ))
		return false;
	parent = pathname_parent(step->place);
	beneath = view_supplier(view, parent);
	/* A read-only grant within a writable one is a cover in all but name. */
	return beneath &&
	       (step_is_cover(step) ? step_is_from_host(beneath) : beneath->kind == STEP_WRITE);
}

static int add_anchor(struct covers *covers, const struct workspace_setup *setup, const char *place)
{
	int fd;

	for (size_t i = 0; i < covers->anchor_count; i++)
		if (strcmp(covers->anchors[i].place, place) == 0)
			return 0;
	fd = open_without_links(root_of(setup), place + 1, O_PATH, 0);
	if (fd < 0)
		return -1;
	covers->anchors = xgrow(covers->anchors, covers->anchor_count, sizeof(struct anchor));
	covers->anchors[covers->anchor_count++] = (struct anchor){ place, fd };
	return 0;
}

int covers_list(struct covers *covers, const struct workspace_setup *setup, struct error *err)
{
	const struct view *view = setup->view;

	for (const struct step *step = view->steps; step < view->steps + view->count; step++) {
		const char *top = can_fall_off(view, step) ? top_above(view, step->place) : NULL;
		struct cover cover = { .step = *step };

		if (!top)
			continue;
		if (add_anchor(covers, setup, top) < 0 || look_at(covers, &cover) > COVER_OFF) {
			/* What could not be reached was never covered. */
			if (is_absence(errno) || errno == EACCES || errno == ELOOP)
				continue;
			return error_errno(err, "cannot watch %s", step->place);
		}
		if (!step_is_cover(step))
			cover.step.kind = STEP_FREEZE;
		covers->items = xgrow(covers->items, covers->count, sizeof(cover));
		covers->items[covers->count++] = cover;
		add_directories(covers, step->place, top);
	}
	if (covers->count)
		qsort(covers->items, covers->count, sizeof(struct cover), compare_covers);
	return 0;
}

void covers_watch(const struct covers *covers, struct directory_watch *watch)
{
	strings_each(directory, &covers->directories) {
		const char *way;
		int anchor = anchor_for(covers, *directory, &way);

		directory_watch_add(watch, anchor, way);
	}
	for (size_t i = 0; i < covers->anchor_count; i++)
		if (file_system_is_foreign(covers->anchors[i].fd))
			directory_watch_poll(watch);
}

/* Returns 0 or an errno. If the host has replaced the file again, the next look will see that. */
static int mount_cover(const struct covers *covers, const struct workspace_setup *setup,
		       const struct step *step)
{
	scoped_fd int target = open_place(covers, step->place);
	struct mounts mounts = { .root = root_of(setup) };
	struct stat status;
	int cause;

	if (target < 0)
		return is_absence(errno) ? 0 : errno;
	if (mounts_cover(&mounts, step, target) == 0)
		return 0;
	cause = errno;
	return fstat(target, &status) == 0 && status.st_nlink == 0 ? 0 : cause;
}

/* Returns 0 or an errno. */
static int mount_inside(const struct covers *covers, const struct workspace_setup *setup)
{
	const int *handles = setup->sandbox->handles.fds;
	int cause = 0;

	if (setns(handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
	    setns(handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
		return errno;
	for (size_t i = 0; !cause && i < covers->count; i++)
		if (covers->items[i].state == COVER_OFF)
			cause = mount_cover(covers, setup, &covers->items[i].step);
	return cause;
}

/* A process with threads cannot enter a user namespace, and could never leave it. */
static int mount_from_child(const struct covers *covers, const struct workspace_setup *setup)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(mount_inside(covers, setup));
	if (child < 0)
		return -1;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return errno ? -1 : 0;
}

/* What lies beneath a STEP_FILE is public: it is replaced only to suit the sandbox. */
static void report_loss(const struct workspace_setup *setup, const struct cover *cover)
{
	const struct step *step = &cover->step;

	if (step->kind == STEP_FILE)
		return;
	if (setup->policy->sandbox.nested)
		findings_warn(setup, "protected-file-replaced", step->place,
			      "it was replaced or removed, which sandbox.nested lets the workload "
			      "do; unless you did that, read it before anything on the host does");
	else if (cover->state == COVER_OFF && step->kind != STEP_PIN)
		findings_warn(setup, "cover-restored", step->place,
			      "it was replaced, and was within the workload's reach for a moment");
}

/* Fails where a new cover would be no remedy. */
static int check_restorable(const struct workspace_setup *setup, const struct cover *cover,
			    struct error *err)
{
	const struct step *step = &cover->step;

	if (cover->state == COVER_OUT_OF_SIGHT) {
		error_errno(err, "stopped the sandbox: cannot tell whether %s is still protected",
			    step->place);
		return error_remedy(err, "the directories above it must stay open, and not become "
					 "links");
	}
	if (cover->state == COVER_OFF && setup->policy->sandbox.nested &&
	    (step->kind == STEP_EMPTY || step->kind == STEP_SEAL))
		return error_set(err,
				 "stopped the sandbox: %s was replaced, and with sandbox.nested it "
				 "cannot be hidden again",
				 step->place);
	return 0;
}

int covers_restore(struct covers *covers, const struct workspace_setup *setup, struct error *err)
{
	const char *lost = NULL;
	bool changed = false;

	for (struct cover *cover = covers->items; cover && cover < covers->items + covers->count;
	     cover++) {
		enum cover_state before = cover->state;

		cover->state = look_at(covers, cover);
		changed |= cover->state != before;
		cover->was_lost |= cover->state != COVER_ON;
		if (check_restorable(setup, cover, err) < 0)
			return -1;
		if (cover->state == COVER_OFF)
			lost = cover->step.place;
		else if (cover->state == COVER_NO_PLACE && before != COVER_NO_PLACE)
			report_loss(setup, cover);
	}
	if (!lost)
		return changed;
	if (mount_from_child(covers, setup) < 0)
		return error_errno(
			err, "stopped the sandbox: %s was replaced, and cannot be protected again",
			lost);
	for (size_t i = 0; i < covers->count; i++) {
		if (covers->items[i].state != COVER_OFF)
			continue;
		covers->items[i].identified = false;
		report_loss(setup, &covers->items[i]);
	}
	return 1;
}

void covers_take_stock(struct covers *covers, const struct workspace_setup *setup)
{
	for (size_t i = 0; setup->policy->sandbox.nested && i < covers->count; i++) {
		struct cover *cover = &covers->items[i];

		/* Even if that was said before: denials may have crowded it off the screen. */
		if (look_at(covers, cover) != COVER_ON || cover->was_lost)
			report_loss(setup, cover);
	}
}

void covers_free(struct covers *covers)
{
	for (size_t i = 0; i < covers->anchor_count; i++)
		close_fd(&covers->anchors[i].fd);
	free(covers->anchors);
	free(covers->items);
	strings_free(&covers->directories);
}
