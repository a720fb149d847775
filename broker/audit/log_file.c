#include "broker/audit/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "broker/state.h"
#include "lib/base/alloc.h"

#define FOLDER "logs"
#define SUFFIX ".jsonl"

/* Names sort in the order in which the runs began. */
char *log_file_name(const char *sandbox, struct error *err)
{
	scoped_free char *folder = state_make(FOLDER, err);
	char stamp[sizeof("YYYYMMDDThhmmss")] = "";
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	if (gmtime_r(&now.tv_sec, &parts))
		(void)strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &parts);
	return folder ? xformat("%s/%s.%06ldZ-%s" SUFFIX, folder, stamp, now.tv_nsec / 1000,
				sandbox)
		      : NULL;
}

int log_file_open(const char *path, struct view *view, struct error *err)
{
	scoped_trail struct trail trail = { 0 };
	scoped_fd int fd = -1;
	struct stat status;

	trail_follow(path, &trail);
	strings_each(link, &trail.links)
		if (view_can_write(view, *link))
			return error_set(
				err,
				"%s is a link that a workload could have made; name another file",
				*link);
	if (!trail.exists && strcmp(pathname_last(trail.end), pathname_last(path)) != 0)
		return error_errno(err, "cannot open %s", trail.end);
	fd = open_without_links(AT_FDCWD, trail.end,
				O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0600);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot open it");
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1)
		return error_set(err, "it is not a regular file with one name; name another");
	if ((status.st_mode & 0777) != 0600 && status.st_size == 0 && fchmod(fd, 0600) < 0)
		return error_errno(err, "cannot make it private");
	view_cover(view, STEP_SEAL, path);
	return take_fd(&fd);
}

char *log_file_latest(struct error *err)
{
	scoped_free char *folder = state_path(FOLDER, err);
	scoped_dir DIR *directory = folder ? opendir(folder) : NULL;
	scoped_free char *latest = NULL;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (slice_ends(slice_of(entry->d_name), SLICE(SUFFIX)) &&
		    (!latest || strcmp(entry->d_name, latest) > 0)) {
			free(latest);
			latest = xstrdup(entry->d_name);
		}
	}
	if (folder && !latest)
		error_set(err, "there is no log in %s; name a file, or run something first",
			  folder);
	return latest ? pathname_join(folder, latest) : NULL;
}
