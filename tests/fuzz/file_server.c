/* An input is a session of FUSE requests, end to end. Nothing outside the root may be touched. */
#include <fcntl.h>
#include <sys/stat.h>

#include "launch/kvm/fs/server.h"
#include "lib/base/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fs/scene.h"

#define REQUESTS_MAX 64
#define REPLY_ROOM 1024

const unsigned int fuzz_rounds = 2000;

/* Node numbers are given out in order, and every seed starts by looking these up. */
enum {
	ROOT = FUSE_ROOT_ID,
	FILE_NODE,
	DIR_NODE,
	FIFO,
	TO_OUTSIDE,
	TO_SECRET,
	FIRST_NEW
};

static void add_start(struct buffer *seed)
{
	const struct slice names[] = { TEXT("file"), TEXT("dir"), TEXT("fifo"), TEXT("to-outside"),
				       TEXT("to-secret") };

	buffer_clear(seed);
	scene_add_request(seed, FUSE_INIT, 0, ARGUMENTS(init_in, 7, 38), NO_ARGUMENTS);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		scene_add_request(seed, FUSE_LOOKUP, ROOT, NO_ARGUMENTS, names[i]);
}

#define ADD(opcode, node, arguments, rest) \
	scene_add_request(seed, FUSE_##opcode, node, arguments, rest)
#define NONE NO_ARGUMENTS

static void add_file_requests(struct buffer *seed, uint64_t node)
{
	ADD(OPEN, node, ARGUMENTS(open_in, O_RDWR), NONE);
	ADD(READ, node, ARGUMENTS(read_in, .fh = 1, .size = 64), NONE);
	ADD(WRITE, node, ARGUMENTS(write_in, .fh = 1, .size = 4), SLICE("data"));
	ADD(LINK, DIR_NODE, ARGUMENTS(link_in, node), TEXT("hard"));
	ADD(SETATTR, node, ARGUMENTS(setattr_in, FATTR_SIZE | FATTR_MODE), NONE);
	ADD(SETATTR, node, ARGUMENTS(setattr_in, FATTR_MTIME | FATTR_UID), NONE);
	ADD(FALLOCATE, node, ARGUMENTS(fallocate_in, .fh = 1, .length = 9), NONE);
	ADD(LSEEK, node, ARGUMENTS(lseek_in, .fh = 1, .whence = SEEK_HOLE), NONE);
	ADD(FSYNC, node, ARGUMENTS(fsync_in, .fh = 1), NONE);
	ADD(READLINK, node, NONE, NONE);
	ADD(UNLINK, ROOT, NONE, TEXT("file"));
	ADD(FORGET, node, ARGUMENTS(forget_in, 2), NONE);
	ADD(GETATTR, node, NONE, NONE);
	ADD(RELEASE, node, ARGUMENTS(release_in, .fh = 1), NONE);
}

static void add_directory_requests(struct buffer *seed, uint64_t node)
{
	ADD(MKDIR, node, ARGUMENTS(mkdir_in, 0755), TEXT("sub"));
	ADD(OPENDIR, node, ARGUMENTS(open_in, 0), NONE);
	ADD(CREATE, node, ARGUMENTS(create_in, O_RDWR, 0644), TEXT("secret"));
	ADD(MKNOD, FIRST_NEW, ARGUMENTS(mknod_in, S_IFIFO), TEXT("pipe"));
	ADD(SYMLINK, FIRST_NEW, NONE, TEXT("up\0../.."));
	ADD(READDIRPLUS, node, ARGUMENTS(read_in, .fh = 1, .size = 900), NONE);
	ADD(RENAME2, ROOT, ARGUMENTS(rename2_in, ROOT, RENAME_EXCHANGE), TEXT("dir\0to-outside"));
	ADD(BATCH_FORGET, 0, ARGUMENTS(batch_forget_in, 1), ARGUMENTS(forget_one, node, 1));
	ADD(RENAME, node, ARGUMENTS(rename_in, ROOT), TEXT("secret\0file"));
	ADD(RENAME, node, ARGUMENTS(rename_in, ROOT), TEXT("sub\0top"));
	ADD(RMDIR, ROOT, NONE, TEXT("to-outside"));
	ADD(READDIR, node, ARGUMENTS(read_in, .fh = 1, .size = 200), NONE);
	ADD(STATFS, node, NONE, NONE);
	ADD(RELEASEDIR, node, ARGUMENTS(release_in, .fh = 1), NONE);
}

void fuzz_seeds(void (*add)(struct slice seed))
{
	scoped_buffer struct buffer seed = { 0 };

	for (uint64_t node = ROOT; node < FIRST_NEW; node++) {
		add_start(&seed);
		add_file_requests(&seed, node);
		add(buffer_slice(&seed));
		add_start(&seed);
		add_directory_requests(&seed, node);
		add(buffer_slice(&seed));
	}
}

static void send_request(struct fs_server *server, struct slice request)
{
	scoped_free char *reply = xalloc(REPLY_ROOM);
	size_t cut = request.len / 3, len;
	struct iovec in[] = { { (char *)request.at, cut },
			      { (char *)request.at + cut, request.len - cut } };
	struct iovec out[] = { { reply, cut % REPLY_ROOM },
			       { reply + cut % REPLY_ROOM, REPLY_ROOM - cut % REPLY_ROOM } };
	struct fuse_out_header header;

	len = fs_server_handle(server, (struct fs_pieces){ in, 2 }, (struct fs_pieces){ out, 2 });
	memcpy(&header, reply, sizeof(header));
	REQUIRE(len <= REPLY_ROOM && header.len == len);
	REQUIRE(header.error == 0 || (header.error < 0 && len == sizeof(header)));
	REQUIRE(!slice_find((struct slice){ reply, REPLY_ROOM }, SLICE(SCENE_SECRET)));
}

static void run_session(int scene, struct slice input)
{
	struct error err;
	struct fs_server *server = fs_server_new(openat(scene, "root", O_PATH | O_CLOEXEC), &err);
	uint32_t len;

	REQUIRE(server);
	for (size_t i = 0; i < REQUESTS_MAX && input.len >= sizeof(len); i++) {
		memcpy(&len, input.at, sizeof(len));
		send_request(server, slice_head(input, len));
		input = slice_skip(input, len ? len : sizeof(len));
	}
	fs_server_free(server);
}

/* Before libFuzzer starts a thread, after which no user namespace could be made. */
__attribute__((constructor)) static void confine(void)
{
	scene_confine();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd int scene = scene_new();

	run_session(scene, (struct slice){ (const char *)data, size });
	REQUIRE(scene_outside_is_intact(scene));
	/* None of ours is left open. Inherited ones lack the flag. */
	for (int fd = scene + 1; fd < scene + REQUESTS_MAX; fd++)
		REQUIRE(fcntl(fd, F_GETFD) != FD_CLOEXEC);
	return 0;
}
