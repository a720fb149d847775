#include "launch/ns/disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "launch/ns/mount_calls.h"
#include "launch/ns/view.h"
#include "lib/base/alloc.h"

#define SPARE_INODES 256

uint64_t disk_inodes_for(uint64_t bytes)
{
	return bytes / (uint64_t)sysconf(_SC_PAGESIZE) + SPARE_INODES;
}

int disk_create(uint64_t bytes)
{
	scoped_free char *size = xformat("%" PRIu64, bytes);
	scoped_free char *inodes = xformat("%" PRIu64, disk_inodes_for(bytes));
	const char *const options[] = { "mode", "0700", "size", size, "nr_inodes", inodes, NULL };

	return mount_new("tmpfs", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

int disk_add_layer(int disk, const char *layer)
{
	scoped_free char *model = pathname_join(layer, LAYER_CHANGES);
	scoped_fd int made = -1;
	struct stat status;

	if (stat(model, &status) < 0 || mkdirat(disk, pathname_last(layer), 0700) < 0)
		return -1;
	made = open_without_links(disk, pathname_last(layer), O_RDONLY | O_DIRECTORY, 0);
	/* Without attributes overlayfs would mount all the same, and fail to remove directories. */
	if (made < 0 || fsetxattr(made, "user.exeat", "", 0, 0) < 0 ||
	    mkdirat(made, LAYER_WORK, 0700) < 0 ||
	    mkdirat(made, LAYER_CHANGES, status.st_mode & 0777) < 0)
		return -1;
	return take_fd(&made);
}
