#include "broker/output.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool is_doubtful(const char *link, const struct view *view)
{
	struct stat status;

	if (view)
		return view_can_write(view, link);
	return lstat(link, &status) < 0 || status.st_uid == geteuid();
}

int output_open_directory(const char *path, const struct view *view, struct error *err)
{
	scoped_free char *parent = pathname_parent(path);
	scoped_trail struct trail trail = { 0 };
	int fd;

	trail_follow(parent, &trail);
	strings_each(link, &trail.links)
		if (is_doubtful(*link, view))
			return error_set(err, "a workload could have made the link %s; go round it",
					 *link);
	fd = trail.exists ? open_without_links(AT_FDCWD, trail.end, O_PATH | O_DIRECTORY, 0) : -1;
	return fd < 0 ? error_errno(err, "cannot open its directory") : fd;
}
