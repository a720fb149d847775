#include "tests/unit/fs/scene.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launch/ns/mount_calls.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/report.h"

#define EXIT_SKIPPED 77

static const char *const outside[] = { ".", "outside", "outside/secret" };
static struct stat as_made[ARRAY_SIZE(outside)];

void scene_confine(void)
{
	scoped_free char *users = xformat("0 %u 1\n", geteuid());
	scoped_free char *groups = xformat("0 %u 1\n", getegid());
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
	scoped_fd int here = -1;

	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
	    write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	    write_setting(AT_FDCWD, "/proc/self/uid_map", users) < 0 ||
	    write_setting(AT_FDCWD, "/proc/self/gid_map", groups) < 0) {
		report("NOT TESTED: the file server needs a user namespace: %s", strerror(errno));
		exit(EXIT_SKIPPED);
	}
	here = open(".", O_PATH | O_CLOEXEC);
	/* libFuzzer saves its findings there. The copy lasts while its descriptor is open. */
	if (fchdir(mount_copy(here, 0)) < 0 ||
	    syscall(SYS_mount_setattr, AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof(read_only)) <
		    0)
		fatal("cannot make the files read-only: %s", strerror(errno));
}

int scene_new(void)
{
	static const char *const options[] = { "size", "1m", NULL };
	static const struct timespec long_ago[] = { { 1, 0 }, { 1, 0 } };
	int scene = mount_new("tmpfs", options, MOUNT_ATTR_NODEV);

	if (scene < 0 || mkdirat(scene, "outside", 0755) < 0 || mkdirat(scene, "root", 0755) < 0 ||
	    create_file(scene, "outside/secret", 0644, SLICE(SCENE_SECRET)) < 0 ||
	    create_file(scene, "root/file", 0644, SLICE("contents")) < 0 ||
	    mkdirat(scene, "root/dir", 0755) < 0 ||
	    mknodat(scene, "root/fifo", S_IFIFO | 0644, 0) < 0 ||
	    mknodat(scene, "root/socket", S_IFSOCK | 0644, 0) < 0 ||
	    symlinkat("../outside", scene, "root/to-outside") < 0 ||
	    symlinkat("../outside/secret", scene, "root/to-secret") < 0)
		fatal("cannot make the scene: %s", strerror(errno));
	/* With old times, even a read shows, and within the same tick of the clock. */
	for (size_t i = 0; i < ARRAY_SIZE(outside); i++)
		if (utimensat(scene, outside[i], long_ago, 0) < 0 ||
		    fstatat(scene, outside[i], &as_made[i], 0) < 0)
			fatal("cannot make the scene: %s", strerror(errno));
	return scene;
}

bool scene_outside_is_intact(int scene)
{
	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		const struct stat *then = &as_made[i];
		struct stat now;

		if (fstatat(scene, outside[i], &now, 0) < 0 || now.st_ino != then->st_ino ||
		    now.st_mode != then->st_mode || now.st_nlink != then->st_nlink ||
		    now.st_size != then->st_size || now.st_atime != then->st_atime ||
		    now.st_mtime != then->st_mtime)
			return false;
	}
	return true;
}

void scene_add_request(struct buffer *out, uint32_t opcode, uint64_t node, struct slice arguments,
		       struct slice rest)
{
	struct fuse_in_header header = {
		.len = (uint32_t)(sizeof(header) + arguments.len + rest.len),
		.opcode = opcode,
		.unique = 2,
		.nodeid = node,
		.pid = 1,
	};

	buffer_add(out, BYTES(header));
	buffer_add(out, arguments);
	buffer_add(out, rest);
}
