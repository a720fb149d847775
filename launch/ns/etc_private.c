#include "launch/ns/etc_private.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

#define DEPTH_MAX 32
#define LISTING_SIZE 8192
/* It holds hundreds of links and nothing else, so only its owner has it searched. */
#define LINK_FARM "/etc/alternatives"

static struct {
	pthread_t thread;
	bool has_thread;
	char path[PATH_MAX]; /* where it has got to */
	struct strings found;
	int failure;
} search;

/* Is there nothing here that the workload could read either? */
static bool is_out_of_reach(int error)
{
	return error == ENOENT || error == ENOTDIR || error == EACCES;
}

static bool is_public(const struct stat *status)
{
	mode_t public = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

	return (status->st_mode & public) == public;
}

static void search_directory(int parent, const char *name, size_t depth);

static void examine(int directory, const char *name, size_t depth)
{
	size_t len = strlen(search.path);
	struct stat status;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
		search.failure = is_out_of_reach(errno) ? search.failure : errno;
		return;
	}
	if (is_public(&status) && !S_ISDIR(status.st_mode))
		return;
	search.path[len] = '/';
	if (!memccpy(search.path + len + 1, name, '\0', sizeof(search.path) - len - 2))
		search.failure = ENAMETOOLONG;
	else if (!is_public(&status) || depth == DEPTH_MAX) {
		if (faccessat(directory, name, S_ISDIR(status.st_mode) ? X_OK : R_OK, AT_EACCESS) ==
			    0 ||
		    !is_out_of_reach(errno))
			strings_add(&search.found, search.path);
	} else if (strcmp(search.path, LINK_FARM) != 0 || status.st_uid == geteuid())
		search_directory(directory, name, depth + 1);
	search.path[len] = '\0';
}

/* Not through opendir(), which costs another call and an allocation for each of hundreds. */
static void search_directory(int parent, const char *name, size_t depth)
{
	scoped_fd int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char listing[LISTING_SIZE];
	const struct dirent64 *entry;
	ssize_t len = -1;

	while (directory >= 0 && (len = getdents64(directory, listing, sizeof(listing))) > 0) {
		for (ssize_t at = 0; at < len; at += entry->d_reclen) {
			entry = (const void *)(listing + at);
			if (entry->d_type != DT_LNK && strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				examine(directory, entry->d_name, depth);
		}
	}
	if (len < 0 && !is_out_of_reach(errno))
		search.failure = errno;
}

static void *search_all(void *unused)
{
	static const char *const tops[] = { "/etc", "/usr/local/etc" };

	for (size_t i = 0; i < ARRAY_SIZE(tops); i++) {
		memcpy(search.path, tops[i], strlen(tops[i]) + 1);
		search_directory(AT_FDCWD, tops[i], 0);
	}
	return unused;
}

void etc_private_search(void)
{
	search.has_thread = pthread_create(&search.thread, NULL, search_all, NULL) == 0;
}

static bool is_system_place(const char *place)
{
	return strcmp(place, "/etc") == 0 || strcmp(place, "/usr") == 0;
}

int etc_private_seal(struct view *view, struct error *err)
{
	if (search.has_thread)
		pthread_join(search.thread, NULL);
	else if (view_shows(view, "/etc") || view_shows(view, "/usr"))
		search_all(NULL);
	strings_each(path, &search.found) {
		const struct step *step = view_supplier(view, *path);

		/* Unless a grant names something there on purpose. */
		if (step && step->kind == STEP_READ && is_system_place(step->place) &&
		    !view_replaces(view, *path))
			view_add(view, STEP_SEAL, *path, *path);
	}
	strings_free(&search.found);
	errno = search.failure;
	return errno ? error_errno(err, "cannot search /etc for private files") : 0;
}
