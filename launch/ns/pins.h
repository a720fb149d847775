/*
 * The kernel refuses to rename or remove a mount point only if the mount is in the caller's own
 * mount namespace. So the workload belongs to one namespace, the pins', while its root lies in
 * another, the view's. Then:
 *
 *  - a pin, which is mounted only among the pins, divides no file system in two, and so makes no
 *    rename fail with EXDEV;
 *  - a file that is mounted only in the view can be renamed, replaced and removed as any other.
 *
 * The price is that /proc/self/mountinfo lists nothing, and that no user namespace can be made.
 */
#pragma once

#include "launch/ns/view.h"

/* A copy of the view's /proc/self/mountinfo. */
#define PINS_MOUNTINFO VIEW_COPIES "/mountinfo"

/* Mounts the view's pins beneath `root`. */
MUST_CHECK int pins_mount(int root, const struct view *view, struct error *err);

/*
 * For a process that has entered the view. Moves it to a new namespace, mounts the pins there, and
 * leaves its root where it was. Gives that namespace and its root.
 */
MUST_CHECK int pins_mount_apart(const struct view *view, int *space, int *root, struct error *err);
