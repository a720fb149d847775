#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <stdio.h>

#include "launch/kvm/fs/request.h"
#include "lib/base/io.h"
#include "tests/unit/fs/scene.h"

#define ROOT FUSE_ROOT_ID
#define NO_REPLY (-1)
#define INIT ARGUMENTS(init_in, .major = 7, .minor = 38, .flags = UINT32_MAX)

static int scene;
static struct fs_server *server;
static size_t reply_room;
static struct {
	struct fuse_out_header header;
	union {
		struct fuse_entry_out entry;
		struct fuse_attr_out attr;
		struct fuse_open_out open;
		char bytes[4096];
	};
} reply;

/* Returns the error. Both directions are cut at an odd place. */
static int send_bytes(struct slice bytes)
{
	size_t cut = size_min(bytes.len, 7), out_cut = size_min(reply_room, 19);
	struct iovec in[] = { { (char *)bytes.at, cut },
			      { (char *)bytes.at + cut, bytes.len - cut } };
	struct iovec out[] = { { &reply, out_cut },
			       { (char *)&reply + out_cut, reply_room - out_cut } };
	size_t len;

	memset(&reply, 0, sizeof(reply));
	len = fs_server_handle(server, (struct fs_pieces){ in, 2 }, (struct fs_pieces){ out, 2 });
	if (!len)
		return NO_REPLY;
	assert_int_equal(len, reply.header.len);
	assert_true(len <= reply_room);
	return -reply.header.error;
}

static int call(uint32_t opcode, uint64_t node, struct slice arguments, struct slice rest)
{
	scoped_buffer struct buffer request = { 0 };

	scene_add_request(&request, opcode, node, arguments, rest);
	return send_bytes(buffer_slice(&request));
}

#define EXPECT(error, ...) assert_int_equal(call(__VA_ARGS__), error)
#define NONE NO_ARGUMENTS

static uint64_t look_up(uint64_t parent, const char *name)
{
	EXPECT(0, FUSE_LOOKUP, parent, NONE, (struct slice){ name, strlen(name) + 1 });
	return reply.entry.nodeid;
}

static uint64_t open_node(uint32_t opcode, uint64_t node, uint32_t flags)
{
	EXPECT(0, opcode, node, ARGUMENTS(open_in, .flags = flags), NONE);
	return reply.open.fh;
}

static uint64_t make_directory(uint64_t parent, struct slice name)
{
	EXPECT(0, FUSE_MKDIR, parent, ARGUMENTS(mkdir_in, .mode = 0755), name);
	return reply.entry.nodeid;
}

static void serve(int directory, const char *path)
{
	struct error err;

	fs_server_free(server);
	server = fs_server_new(openat(directory, path, O_PATH | O_CLOEXEC), &err);
	assert_non_null(server);
	reply_room = sizeof(reply);
	EXPECT(0, FUSE_INIT, 0, INIT, NONE);
}

static int set_up(void **state)
{
	(void)state;
	scene = scene_new();
	serve(scene, "root");
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	assert_true(scene_outside_is_intact(scene));
	fs_server_free(take_pointer(&server));
	return close(scene);
}

static void a_session_starts_afresh_with_a_known_version(void **state)
{
	uint64_t file = look_up(ROOT, "file"), handle = open_node(FUSE_OPEN, file, O_RDONLY);

	(void)state;
	EXPECT(0, FUSE_DESTROY, 0, NONE, NONE);
	EXPECT(EPROTO, FUSE_INIT, 0, ARGUMENTS(init_in, .major = 7, .minor = 30), NONE);
	EXPECT(EPROTO, FUSE_INIT, 0, ARGUMENTS(init_in, .major = 8, .minor = 38), NONE);
	EXPECT(EPROTO, FUSE_GETATTR, ROOT, NONE, NONE);
	EXPECT(0, FUSE_INIT, 0, INIT, NONE);
	EXPECT(ESTALE, FUSE_GETATTR, file, NONE, NONE);
	EXPECT(EBADF, FUSE_READ, 0, ARGUMENTS(read_in, .fh = handle), NONE);
	EXPECT(ENOSYS, FUSE_GETXATTR, ROOT, NONE, NONE);
	EXPECT(ENOSYS, UINT32_MAX, ROOT, NONE, NONE);
}

static void a_request_cut_anywhere_does_nothing(void **state)
{
	scoped_buffer struct buffer whole = { 0 };

	(void)state;
	scene_add_request(&whole, FUSE_MKDIR, ROOT, ARGUMENTS(mkdir_in, 0), TEXT("new"));
	for (uint32_t len = 0; len < whole.len; len++) {
		uint32_t true_len = (uint32_t)whole.len;

		assert_int_equal(send_bytes(slice_head(buffer_slice(&whole), len)),
				 len < sizeof(struct fuse_in_header) ? NO_REPLY : EINVAL);
		memcpy(whole.storage, &len, sizeof(len));
		assert_int_equal(send_bytes(buffer_slice(&whole)), EINVAL);
		memcpy(whole.storage, &true_len, sizeof(true_len));
	}
	for (reply_room = 0; reply_room < sizeof(reply.header) + sizeof(reply.entry); reply_room++)
		assert_int_equal(send_bytes(buffer_slice(&whole)),
				 reply_room < sizeof(reply.header) ? NO_REPLY : EINVAL);
	assert_int_equal(send_bytes(buffer_slice(&whole)), 0);
}

static void a_name_is_one_name(void **state)
{
	const struct slice bad[] = { TEXT(""),	   TEXT("."),	       TEXT(".."),   TEXT("dir/"),
				     TEXT("/dir"), TEXT("../outside"), SLICE("file") };
	char long_name[2 * PATH_MAX];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		scoped_buffer struct buffer both = { 0 };

		EXPECT(EINVAL, FUSE_LOOKUP, ROOT, NONE, bad[i]);
		EXPECT(EINVAL, FUSE_RMDIR, ROOT, NONE, bad[i]);
		buffer_add(&both, TEXT("file"));
		buffer_add(&both, bad[i]);
		EXPECT(EINVAL, FUSE_RENAME, ROOT, ARGUMENTS(rename_in, ROOT), buffer_slice(&both));
	}
	memset(long_name, 'n', sizeof(long_name));
	EXPECT(ENAMETOOLONG, FUSE_LOOKUP, ROOT, NONE, BYTES(long_name));
	long_name[NAME_MAX + 1] = '\0';
	EXPECT(ENAMETOOLONG, FUSE_LOOKUP, ROOT, NONE, slice_head(BYTES(long_name), NAME_MAX + 2));
	long_name[NAME_MAX] = '\0';
	make_directory(ROOT, slice_head(BYTES(long_name), NAME_MAX + 1));
}

static void links_are_never_followed(void **state)
{
	uint64_t to_outside = look_up(ROOT, "to-outside"), to_secret = look_up(ROOT, "to-secret");

	(void)state;
	EXPECT(ENOTDIR, FUSE_LOOKUP, to_outside, NONE, TEXT("secret"));
	EXPECT(ENOTDIR, FUSE_OPENDIR, to_outside, ARGUMENTS(open_in, 0), NONE);
	EXPECT(EACCES, FUSE_OPEN, to_secret, ARGUMENTS(open_in, O_RDWR | O_TRUNC), NONE);
	EXPECT(ESTALE, FUSE_CREATE, ROOT, ARGUMENTS(create_in, O_RDWR | O_TRUNC),
	       TEXT("to-secret"));
	EXPECT(EINVAL, FUSE_SETATTR, to_secret, ARGUMENTS(setattr_in, FATTR_SIZE), NONE);
	EXPECT(EOPNOTSUPP, FUSE_SETATTR, to_secret, ARGUMENTS(setattr_in, FATTR_MODE), NONE);
	EXPECT(0, FUSE_SETATTR, to_secret, ARGUMENTS(setattr_in, FATTR_MTIME, .mtime = 9), NONE);
	assert_int_equal(reply.attr.attr.mtime, 9);
	EXPECT(0, FUSE_LINK, ROOT, ARGUMENTS(link_in, to_secret), TEXT("hard"));
	assert_int_equal(reply.entry.nodeid, to_secret);
	EXPECT(0, FUSE_READLINK, to_secret, NONE, NONE);
	assert_string_equal(reply.bytes, "../outside/secret");
}

static void a_link_swapped_in_for_a_directory_leads_nowhere(void **state)
{
	uint64_t dir = look_up(ROOT, "dir"), file;

	(void)state;
	assert_int_equal(create_file(scene, "root/dir/secret", 0644, SLICE("")), 0);
	file = look_up(dir, "secret");
	assert_int_equal(renameat2(scene, "root/dir", scene, "root/to-outside", RENAME_EXCHANGE),
			 0);
	EXPECT(ESTALE, FUSE_LOOKUP, dir, NONE, TEXT("secret"));
	EXPECT(ESTALE, FUSE_UNLINK, dir, NONE, TEXT("secret"));
	EXPECT(ESTALE, FUSE_OPEN, file, ARGUMENTS(open_in, O_RDWR | O_TRUNC), NONE);
}

static void only_regular_files_are_opened_and_no_device_is_made(void **state)
{
	const char *const names[] = { "fifo", "socket", "dir" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT(EACCES, FUSE_OPEN, look_up(ROOT, names[i]), ARGUMENTS(open_in, O_RDWR),
		       NONE);
	EXPECT(EEXIST, FUSE_CREATE, ROOT, ARGUMENTS(create_in, O_RDWR | O_EXCL), TEXT("fifo"));
	EXPECT(EPERM, FUSE_MKNOD, ROOT, ARGUMENTS(mknod_in, S_IFCHR | 0600), TEXT("whiteout"));
	EXPECT(EINVAL, FUSE_RENAME2, ROOT, ARGUMENTS(rename2_in, ROOT, RENAME_WHITEOUT),
	       TEXT("file\0moved"));
	serve(AT_FDCWD, "/");
	EXPECT(EACCES, FUSE_OPEN, look_up(look_up(ROOT, "dev"), "null"), ARGUMENTS(open_in, 0),
	       NONE);
	EXPECT(EACCES, FUSE_LOOKUP, look_up(ROOT, "proc"), NONE, TEXT("self"));
	EXPECT(EACCES, FUSE_OPENDIR, look_up(ROOT, "proc"), ARGUMENTS(open_in, 0), NONE);
}

static void handles_and_sizes_are_checked(void **state)
{
	uint64_t file = open_node(FUSE_OPEN, look_up(ROOT, "file"), O_RDWR);
	uint64_t dir = open_node(FUSE_OPENDIR, ROOT, O_RDONLY);

	(void)state;
	EXPECT(EBADF, FUSE_READ, 0, ARGUMENTS(read_in, .fh = dir, .size = 1), NONE);
	EXPECT(EBADF, FUSE_READDIR, 0, ARGUMENTS(read_in, .fh = file, .size = 99), NONE);
	EXPECT(EINVAL, FUSE_READ, 0, ARGUMENTS(read_in, .fh = file, .size = 4097), NONE);
	EXPECT(EINVAL, FUSE_READDIR, 0, ARGUMENTS(read_in, .fh = dir, .size = 4097), NONE);
	EXPECT(EINVAL, FUSE_READDIRPLUS, 0, ARGUMENTS(read_in, .fh = dir, .size = 99), NONE);
	EXPECT(EINVAL, FUSE_WRITE, 0, ARGUMENTS(write_in, .fh = file, .size = 2), SLICE("x"));
	EXPECT(EINVAL, FUSE_WRITE, 0, ARGUMENTS(write_in, file, UINT64_MAX, 1), SLICE("x"));
	EXPECT(0, FUSE_WRITE, 0, ARGUMENTS(write_in, .fh = file, .size = 1), SLICE("Cx"));
	EXPECT(0, FUSE_READ, 0, ARGUMENTS(read_in, .fh = file, .size = 4096), NONE);
	assert_string_equal(reply.bytes, "Contents");
	EXPECT(0, FUSE_RELEASE, 0, ARGUMENTS(release_in, .fh = file), NONE);
	EXPECT(EBADF, FUSE_RELEASE, 0, ARGUMENTS(release_in, .fh = file), NONE);
}

static void forgetting_frees_only_what_is_unused(void **state)
{
	uint64_t dir = look_up(ROOT, "dir"), child = make_directory(dir, TEXT("child"));
	uint64_t handle = open_node(FUSE_OPENDIR, child, O_RDONLY);
	struct fuse_forget_one all[] = {
		{ ROOT, 9 }, { dir, UINT64_MAX }, { child, 1 }, { 99, 1 }
	};

	(void)state;
	EXPECT(NO_REPLY, FUSE_BATCH_FORGET, 0, ARGUMENTS(batch_forget_in, UINT32_MAX), BYTES(all));
	EXPECT(NO_REPLY, FUSE_BATCH_FORGET, 0, ARGUMENTS(batch_forget_in, 4), BYTES(all));
	EXPECT(0, FUSE_GETATTR, child, NONE, NONE);
	EXPECT(0, FUSE_RELEASEDIR, 0, ARGUMENTS(release_in, .fh = handle), NONE);
	assert_int_equal(server->nodes.by_id.count, 1);
	EXPECT(0, FUSE_GETATTR, ROOT, NONE, NONE);
}

static void exchanged_names_keep_their_nodes(void **state)
{
	uint64_t one = look_up(ROOT, "dir"), other = make_directory(ROOT, TEXT("other"));
	uint64_t child = make_directory(one, TEXT("child"));

	(void)state;
	EXPECT(0, FUSE_RENAME2, ROOT, ARGUMENTS(rename2_in, ROOT, RENAME_EXCHANGE),
	       TEXT("dir\0other"));
	EXPECT(0, FUSE_GETATTR, child, NONE, NONE);
	assert_int_equal(look_up(ROOT, "dir"), other);
	assert_int_equal(look_up(ROOT, "other"), one);
}

static void at_the_ceiling_the_oldest_closed_file_makes_way(void **state)
{
	uint64_t file = look_up(ROOT, "file"), link;

	(void)state;
	open_node(FUSE_OPEN, file, O_RDONLY);
	link = look_up(ROOT, "to-secret");
	server->nodes.max = 3;
	look_up(ROOT, "dir");
	EXPECT(ESTALE, FUSE_GETATTR, link, NONE, NONE);
	EXPECT(ENFILE, FUSE_LOOKUP, ROOT, NONE, TEXT("fifo"));
	EXPECT(0, FUSE_GETATTR, file, NONE, NONE);
}

static void handles_have_a_ceiling(void **state)
{
	uint64_t file = look_up(ROOT, "file");

	(void)state;
	for (size_t i = 0; i < fs_handles_ceiling(); i++)
		open_node(FUSE_OPEN, file, O_RDONLY);
	EXPECT(ENFILE, FUSE_OPEN, file, ARGUMENTS(open_in, 0), NONE);
	EXPECT(ENFILE, FUSE_OPENDIR, ROOT, ARGUMENTS(open_in, 0), NONE);
	EXPECT(ENFILE, FUSE_CREATE, ROOT, ARGUMENTS(create_in, 0), TEXT("new"));
	assert_int_equal(look_up(ROOT, "new"), 0);
}

static void depth_has_a_ceiling(void **state)
{
	uint64_t node = ROOT;

	(void)state;
	for (size_t depth = 0; depth <= FS_DEPTH_MAX; depth++)
		node = make_directory(node, TEXT("d"));
	EXPECT(ENAMETOOLONG, FUSE_GETATTR, node, NONE, NONE);
}

static void a_new_size_is_refused_once(void **state)
{
	uint64_t file = look_up(ROOT, "file");

	(void)state;
	assert_int_equal(write_setting(scene, "root/file", "longer contents"), 0);
	EXPECT(ESTALE, FUSE_OPEN, file, ARGUMENTS(open_in, 0), NONE);
	open_node(FUSE_OPEN, file, O_RDONLY);
	assert_false(reply.open.open_flags & FOPEN_KEEP_CACHE);
}

static void read_only_mounts_are_cached_for_longer(void **state)
{
	uint64_t file;

	(void)state;
	assert_int_equal(look_up(ROOT, "absent"), 0);
	assert_int_equal(reply.entry.entry_valid, 1);
	serve(AT_FDCWD, "/usr/bin");
	assert_int_equal(look_up(ROOT, "absent"), 0);
	assert_int_equal(reply.entry.entry_valid, 60);
	file = look_up(ROOT, "env");
	assert_int_equal(reply.entry.attr_valid, 60);
	open_node(FUSE_OPEN, file, O_RDONLY);
	open_node(FUSE_OPEN, file, O_RDONLY);
	assert_true(reply.open.open_flags & FOPEN_KEEP_CACHE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_session_starts_afresh_with_a_known_version),
		TEST(a_request_cut_anywhere_does_nothing),
		TEST(a_name_is_one_name),
		TEST(links_are_never_followed),
		TEST(a_link_swapped_in_for_a_directory_leads_nowhere),
		TEST(only_regular_files_are_opened_and_no_device_is_made),
		TEST(handles_and_sizes_are_checked),
		TEST(forgetting_frees_only_what_is_unused),
		TEST(exchanged_names_keep_their_nodes),
		TEST(at_the_ceiling_the_oldest_closed_file_makes_way),
		TEST(handles_have_a_ceiling),
		TEST(depth_has_a_ceiling),
		TEST(a_new_size_is_refused_once),
		TEST(read_only_mounts_are_cached_for_longer),
	};

	scene_confine();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
