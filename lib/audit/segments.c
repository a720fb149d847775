#include "lib/audit/segments.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/pathname.h"

char *segment_path(const char *log, uint64_t first_seq)
{
	return xformat("%s.%012" PRIu64, log, first_seq);
}

bool segment_is_named(const char *path, uint64_t first_seq)
{
	scoped_free char *suffix = segment_path("", first_seq);

	return slice_ends(slice_of(path), slice_of(suffix));
}

static int compare_segments(const void *left, const void *right)
{
	const struct listed_segment *a = left, *b = right;

	return (a->first_seq > b->first_seq) - (a->first_seq < b->first_seq);
}

struct segments segments_list(const char *log)
{
	scoped_free char *parent = pathname_parent(log);
	scoped_free char *prefix = xformat("%s.", pathname_last(log));
	scoped_dir DIR *directory = opendir(parent);
	struct segments found = { 0 };

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		struct slice name = slice_of(entry->d_name);
		struct stat status;
		uint64_t seq;

		if (!slice_starts(name, slice_of(prefix)) ||
		    !slice_to_number(slice_skip(name, strlen(prefix)), INT64_MAX, &seq) ||
		    !segment_is_named(name.at, seq) ||
		    fstatat(dirfd(directory), name.at, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		found.items = xgrow(found.items, found.count, sizeof(*found.items));
		found.items[found.count++] =
			(struct listed_segment){ seq, (uint64_t)status.st_size };
	}
	if (found.count)
		qsort(found.items, found.count, sizeof(*found.items), compare_segments);
	return found;
}
