#include "lib/base/pathname.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/alloc.h"

#define LINKS_MAX 40

char *pathname_join(const char *directory, const char *name)
{
	if (name[0] == '/')
		return xstrdup(name);
	return xformat("%s/%s", strcmp(directory, "/") == 0 ? "" : directory, name);
}

const char *pathname_last(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *pathname_parent(const char *path)
{
	size_t len = (size_t)(pathname_last(path) - path);

	return slice_dup((struct slice){ path, len > 1 ? len - 1 : len });
}

char *pathname_spell_out(const char *directory, const char *name)
{
	scoped_free char *joined = pathname_join(directory, name);
	char *path = xstrdup("/"), *rest = joined;

	for (const char *part; (part = strsep(&rest, "/"));) {
		char *shorter = path;

		if (!part[0] || strcmp(part, ".") == 0)
			continue;
		path = strcmp(part, "..") == 0 ? pathname_parent(path) : pathname_join(path, part);
		free(shorter);
	}
	return path;
}

const char *pathname_within(const char *path, const char *directory)
{
	size_t len = strlen(directory);

	if (len == 1)
		return path[1] ? path : "";
	if (strncmp(path, directory, len) != 0 || (path[len] != '\0' && path[len] != '/'))
		return NULL;
	return path + len;
}

char *pathname_read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));

	return len > 0 && len < PATH_MAX ? slice_dup((struct slice){ target, (size_t)len }) : NULL;
}

static void move_to(struct trail *trail, char *place)
{
	free(trail->end);
	trail->end = place;
}

/* The recursion is as deep as links are nested, which LINKS_MAX bounds. */
static bool walk(struct slice rest, struct trail *trail) // NOLINT(misc-no-recursion)
{
	if (slice_starts(rest, SLICE("/")))
		move_to(trail, xstrdup("/"));
	while (rest.len) {
		scoped_free char *name = NULL, *target = NULL;
		struct slice part;
		struct stat status;

		slice_cut(&rest, '/', &part);
		if (part.len == 0 || slice_equal(part, SLICE(".")))
			continue;
		trail->is_directory = true;
		if (slice_equal(part, SLICE(".."))) {
			move_to(trail, pathname_parent(trail->end));
			continue;
		}
		name = slice_dup(part);
		move_to(trail, pathname_join(trail->end, name));
		if (lstat(trail->end, &status) < 0)
			return false;
		if (!S_ISLNK(status.st_mode)) {
			trail->is_directory = S_ISDIR(status.st_mode);
			continue;
		}
		errno = ELOOP;
		target = trail->links.count < LINKS_MAX ? pathname_read_link(trail->end) : NULL;
		if (!target)
			return false;
		strings_add(&trail->links, trail->end);
		move_to(trail, pathname_parent(trail->end));
		if (!walk(slice_of(target), trail))
			return false;
	}
	return true;
}

void trail_follow(const char *path, struct trail *trail)
{
	trail_free(trail);
	trail->end = xstrdup("/");
	trail->is_directory = true;
	trail->exists = walk(slice_of(path), trail);
	trail->is_directory &= trail->exists;
}

void trail_free(struct trail *trail)
{
	free(trail->end);
	strings_free(&trail->links);
	*trail = (struct trail){ 0 };
}

int open_without_links(int dir, const char *path, int flags, unsigned int mode)
{
	struct open_how how = { .flags = (unsigned int)(flags | O_CLOEXEC),
				.mode = mode,
				.resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}
