/* Carrying out a view's steps, inside the sandbox's mount namespace. */
#pragma once

#include <sys/types.h>

#include "launch/ns/view.h"
#include "lib/base/error.h"

struct mounts {
	int root;	  /* the new root: one tmpfs, which holds all scratch space too */
	dev_t own_device; /* its device: nothing is ever created on another */
};

/* `scratch_bytes` bounds the tmpfs; 0 leaves it at the kernel's default, half the memory. */
MUST_CHECK int mounts_begin(struct mounts *mounts, uint64_t scratch_bytes, struct error *err);
MUST_CHECK int mounts_apply(const struct mounts *mounts, const struct step *step,
			    struct error *err);

/* Puts a cover on a place that is open already. Sets errno. */
MUST_CHECK int mounts_cover(const struct mounts *mounts, const struct step *step, int target);

/*
 * Makes the new root read-only, enters it, and lets go of the host's. If the view has a tree,
 * `root` becomes an overlay of that.
 */
MUST_CHECK int mounts_enter(struct mounts *mounts, const struct view *view, struct error *err);
