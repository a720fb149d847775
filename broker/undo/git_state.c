#include "broker/undo/git_state.h"

#include "lib/base/cursor.h"
#include "lib/base/glob.h"
#include "lib/base/pathname.h"

/* See gitformat-index(5). */
#define TIMES_AND_INODE 24
#define OWNER_AND_SIZE 12
#define FLAG_EXTENDED 0x4000
#define VERSION_COMPRESSED 4
#define SHA1_LEN 20
#define SHA256_LEN 32

size_t git_state_directory_len(const char *path)
{
	const char *end = strstr(path, ".git/");

	return end ? (size_t)(end - path) + strlen(".git") : 0;
}

size_t git_state_owner_len(const char *path)
{
	const char *objects = strstr(path + git_state_directory_len(path), "/objects/");
	struct slice rest = slice_skip(slice_of(objects), strlen("/objects/"));

	if (!objects || !git_state_directory_len(path))
		return 0;
	return glob_matches_path(SLICE("pack/pack-*"), rest) ||
			       (rest.len > (size_t)2 * SHA1_LEN &&
				strspn(rest.at, "0123456789abcdef/") == rest.len)
		       ? (size_t)(objects - path)
		       : 0;
}

static bool is_called(const char *path, const char *name)
{
	return strcmp(pathname_last(path), name) == 0 && git_state_directory_len(path);
}

bool git_state_is_index(const char *path)
{
	return is_called(path, "index");
}

bool git_state_is_locked_for_change(const char *path)
{
	return git_state_is_index(path) || is_called(path, "config") ||
	       is_called(path, "config.worktree") || is_called(path, "packed-refs") ||
	       is_called(path, "HEAD");
}

/* Adds the entry's mode, object, flags and name. */
static bool read_entry(struct slice *in, uint64_t version, size_t hash_len, struct buffer *staged)
{
	const char *start = in->at;
	struct slice mode, rest, name;
	uint64_t flags, byte = 0x80;

	if (!cursor_skip(in, TIMES_AND_INODE) || !cursor_take(in, 4, &mode) ||
	    !cursor_skip(in, OWNER_AND_SIZE))
		return false;
	rest = *in;
	if (!cursor_skip(in, hash_len) || !cursor_number(in, 2, &flags) ||
	    ((flags & FLAG_EXTENDED) && !cursor_skip(in, 2)))
		return false;
	while (version == VERSION_COMPRESSED && (byte & 0x80))
		if (!cursor_number(in, 1, &byte))
			return false;
	if (!slice_cut(in, '\0', &name))
		return false;
	buffer_add(staged, mode);
	buffer_add(staged, slice_head(rest, rest.len - in->len));
	return version == VERSION_COMPRESSED || cursor_skip(in, (size_t)(start - in->at) & 7);
}

/* An extension whose name begins with a capital is only a cache, or a help. */
static bool read_index(struct slice in, size_t hash_len, struct buffer *staged)
{
	struct slice name, contents;
	uint64_t version, count;

	if (!cursor_take(&in, 4, &name) || !slice_equal(name, SLICE("DIRC")) ||
	    !cursor_number(&in, 4, &version) || !cursor_number(&in, 4, &count))
		return false;
	for (; count; count--)
		if (!read_entry(&in, version, hash_len, staged))
			return false;
	while (in.len > hash_len) {
		if (!cursor_take(&in, 4, &name) || !cursor_block(&in, 4, &contents))
			return false;
		if (name.at[0] < 'A' || name.at[0] > 'Z')
			buffer_add_block(staged, 4, contents);
	}
	return in.len == hash_len;
}

static bool stage_the_same(struct slice a, struct slice b, size_t hash_len)
{
	scoped_buffer struct buffer first = { 0 };
	scoped_buffer struct buffer second = { 0 };

	return read_index(a, hash_len, &first) && read_index(b, hash_len, &second) &&
	       slice_equal(buffer_slice(&first), buffer_slice(&second));
}

bool git_state_same_index(struct slice a, struct slice b)
{
	return stage_the_same(a, b, SHA1_LEN) || stage_the_same(a, b, SHA256_LEN);
}
