#include "launch/kvm/guest/files.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "launch/kvm/machine.h"

#define NEW_ROOT "/view"

static const char *const device_links[][2] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
};

int files_mount(const char *type, const char *place, const char *options, struct error *err)
{
	if ((access(place, F_OK) < 0 && mkdir(place, 0755) < 0) ||
	    mount(type, place, type, MS_NOSUID, options) < 0)
		return error_errno(err, "cannot mount %s on %s", type, place);
	return 0;
}

int files_enter_root(struct error *err)
{
	if (mkdir(NEW_ROOT, 0755) < 0 ||
	    mount(MACHINE_FS_TAG, NEW_ROOT, "virtiofs", MS_NOSUID | MS_NODEV, NULL) < 0)
		return error_errno(err, "cannot mount the sandbox's files with virtiofs");
	/* The initramfs cannot be unmounted, so it is covered instead. */
	if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
	    chdir("/") < 0)
		return error_errno(err, "cannot enter the sandbox's files");
	if (files_mount("devtmpfs", "/dev", NULL, err) < 0 ||
	    files_mount("devpts", "/dev/pts", "ptmxmode=0666,mode=0620", err) < 0 ||
	    files_mount("tmpfs", "/dev/shm", NULL, err) < 0 ||
	    files_mount("proc", "/proc", NULL, err) < 0 ||
	    files_mount("sysfs", "/sys", NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(device_links); i++)
		if (symlink(device_links[i][1], device_links[i][0]) < 0)
			return error_errno(err, "cannot make %s", device_links[i][0]);
	return 0;
}
