/* Layers are on disk: before Linux 6.6, tmpfs lacks the attributes that overlayfs needs. */
#include "broker/workspace/ephemeral.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include "broker/state.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/subordinate.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"

#define FOLDER "ephemeral"

static int lock_folder(int dir, const char *name)
{
	scoped_fd int fd = open_without_links(dir, name, O_RDONLY | O_DIRECTORY, 0);

	return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : take_fd(&fd);
}

static void remove_folder(const char *path)
{
	struct error err;

	if (subordinate_remove_tree(path, &err) < 0)
		report("warning: %s", err.text);
}

static void remove_abandoned(DIR *folders, const char *path)
{
	for (const struct dirent *entry; (entry = untrusted_next(folders));) {
		scoped_free char *folder = pathname_join(path, entry->d_name);
		scoped_fd int lock = lock_folder(AT_FDCWD, folder);

		if (lock >= 0)
			remove_folder(folder);
	}
}

int ephemeral_begin(struct ephemeral *ephemeral, const char *id, struct error *err)
{
	scoped_free char *made = state_make(FOLDER, err);
	scoped_free char *path = made ? git_resolve("/", made) : NULL;
	scoped_dir DIR *folders = path ? untrusted_list(AT_FDCWD, path) : NULL;

	if (!made)
		return -1;
	/* Or another run could take our folder for abandoned, between its making and its lock. */
	if (!folders || flock(dirfd(folders), LOCK_EX) < 0)
		return error_errno(err, "cannot lock %s", made);
	remove_abandoned(folders, path);
	if (mkdirat(dirfd(folders), id, 0700) < 0 ||
	    (ephemeral->lock = lock_folder(dirfd(folders), id)) < 0)
		return error_errno(err, "cannot create a directory in %s", path);
	ephemeral->folder = pathname_join(path, id);
	/* Overlayfs would mount all the same, and then fail to remove directories. */
	if (fsetxattr(ephemeral->lock, "user.exeat", "", 0, 0) < 0 && errno == ENOTSUP)
		return error_set(err,
				 "an overlay needs extended attributes, which %s lacks; set "
				 "XDG_STATE_HOME to a directory on a local disk",
				 path);
	return 0;
}

static int add_layer(const struct ephemeral *ephemeral, struct step *step, struct error *err)
{
	scoped_free char *name = NULL;
	scoped_fd int layer = -1;
	struct stat status;

	name = xformat("%u", step->number);
	layer = untrusted_make_directories(ephemeral->lock, name);
	/* The overlay's top directory shows the mode of the layer's. */
	if (layer < 0 || stat(step->source, &status) < 0 || mkdirat(layer, LAYER_WORK, 0700) < 0 ||
	    mkdirat(layer, LAYER_CHANGES, 0700) < 0 ||
	    fchmodat(layer, LAYER_CHANGES, status.st_mode & 0777, 0) < 0)
		return error_errno(err, "cannot create a layer in %s", ephemeral->folder);
	step->layer = pathname_join(ephemeral->folder, name);
	return 0;
}

int ephemeral_add(const struct ephemeral *ephemeral, struct view *view, const char *directory,
		  struct error *err)
{
	const struct step *supplier = view_supplier(view, directory);
	struct step *step = supplier ? &view->steps[supplier - view->steps] : NULL;

	if (!step || pathname_within(ephemeral->folder, step->source))
		return error_set(err,
				 "--ephemeral cannot keep its layer within %s; set XDG_STATE_HOME "
				 "to a directory outside it",
				 directory);
	return step->kind != STEP_WRITE || step->layer ? 0 : add_layer(ephemeral, step, err);
}

int ephemeral_add_root(const struct ephemeral *ephemeral, struct view *view, struct error *err)
{
	if (pathname_within(ephemeral->folder, view->root))
		return error_set(
			err,
			"--rootfs cannot keep its layer within %s; set XDG_STATE_HOME to a "
			"directory outside it",
			view->root);
	return add_layer(ephemeral, view_root(view), err);
}

void ephemeral_walk(const struct session *session, const struct step *step, struct layer_walk *walk)
{
	scoped_free char *changes = pathname_join(step->layer, LAYER_CHANGES);

	(void)session;
	walk->upper = open_without_links(AT_FDCWD, changes, O_PATH, 0);
	walk->lower = open_without_links(AT_FDCWD, step->source, O_PATH, 0);
	layer_walk(walk);
	close_fd(&walk->upper);
	close_fd(&walk->lower);
}

void ephemeral_discard(struct ephemeral *ephemeral)
{
	if (!ephemeral->folder)
		return;
	remove_folder(ephemeral->folder);
	close_fd(&ephemeral->lock);
	free(take_pointer(&ephemeral->folder));
}
