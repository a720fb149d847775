#include "broker/limits/hierarchy.h"

#include <fcntl.h>

#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/pathname.h"

#define PROC_FILE_MAX ((size_t)16 << 20)

bool hierarchy_lists(struct slice words, char separator, const char *word)
{
	struct slice each;

	words.len -= slice_ends(words, SLICE("\n"));
	while (words.len) {
		slice_cut(&words, separator, &each);
		if (slice_equal(each, slice_of(word)))
			return true;
	}
	return false;
}

static struct slice field(struct slice line, size_t index)
{
	struct slice word = { 0 };

	for (size_t i = 0; i <= index; i++)
		slice_cut(&line, ' ', &word);
	return word;
}

/* mountinfo writes a space, a tab, a newline and a backslash as \ooo. */
static char *unescape(struct slice text)
{
	char *plain = xalloc(text.len + 1), *end = plain;

	for (size_t i = 0; i < text.len; i++) {
		if (text.at[i] == '\\' && i + 3 < text.len) {
			*end++ = (char)((text.at[i + 1] & 3) << 6 | (text.at[i + 2] & 7) << 3 |
					(text.at[i + 3] & 7));
			i += 3;
		} else {
			*end++ = text.at[i];
		}
	}
	return plain;
}

/* Each line is NUMBER:CONTROLLERS:PATH, with no controllers for the unified hierarchy. */
static char *find_membership(const char *controller, struct slice lines, bool *unified)
{
	struct slice line, number, controllers, path = { 0 };

	*unified = true;
	while (lines.len && *unified) {
		slice_cut(&lines, '\n', &line);
		slice_cut(&line, ':', &number);
		slice_cut(&line, ':', &controllers);
		*unified = !hierarchy_lists(controllers, ',', controller);
		if (!*unified || controllers.len == 0)
			path = line;
	}
	/* One that starts with /.. lies outside our cgroup namespace, where no mount leads. */
	return path.len && !slice_starts(path, SLICE("/..")) ? slice_dup(path) : NULL;
}

static bool mounts_hierarchy(struct slice line, const char *controller, bool unified)
{
	const char *dash = slice_find(line, SLICE(" - "));
	struct slice rest = slice_skip(line, dash ? (size_t)(dash - line.at) + 3 : line.len);

	if (unified)
		return slice_equal(field(rest, 0), SLICE("cgroup2"));
	return slice_equal(field(rest, 0), SLICE("cgroup")) &&
	       hierarchy_lists(field(rest, 2), ',', controller);
}

/* A container's mount may show only a part of the hierarchy. */
static char *place_in_mount(struct slice line, const char *path)
{
	scoped_free char *root = unescape(field(line, 3));
	scoped_free char *mount_point = unescape(field(line, 4));
	const char *rest = pathname_within(path, root);

	return rest ? xformat("%s%s", mount_point, strcmp(rest, "/") == 0 ? "" : rest) : NULL;
}

bool hierarchy_parse(const char *controller, struct slice memberships, struct slice mounts,
		     struct hierarchy *found)
{
	bool unified;
	scoped_free char *path = find_membership(controller, memberships, &unified);
	char *directory = NULL;
	struct slice line;

	while (path && mounts.len && !directory) {
		slice_cut(&mounts, '\n', &line);
		if (mounts_hierarchy(line, controller, unified))
			directory = place_in_mount(line, path);
	}
	if (directory)
		*found = (struct hierarchy){ directory, unified };
	return directory != NULL;
}

int hierarchy_find(const char *controller, struct hierarchy *found, struct error *err)
{
	scoped_buffer struct buffer memberships = { 0 };
	scoped_buffer struct buffer mounts = { 0 };

	if (read_file(AT_FDCWD, "/proc/self/cgroup", PROC_FILE_MAX, &memberships) < 0 ||
	    read_file(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MAX, &mounts) < 0)
		return error_errno(err, "cannot find out which cgroups exeat is in");
	if (hierarchy_parse(controller, buffer_slice(&memberships), buffer_slice(&mounts), found))
		return 0;
	return error_set(
		err,
		"no cgroup file system with the %s controller is mounted; mount cgroup2 at "
		"/sys/fs/cgroup",
		controller);
}
