#include "launch/ns/survey.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/pathname.h"

#define LISTING_SIZE 16384

/* ext4 marks the last entry so, which saves the call that would find no more. */
#define END_OF_DIRECTORY INT64_MAX

static const char *const bulk_names[] = {
	".git", "Cellar", "__pycache__", "conda-meta",	  "envs",	"include",
	"lib",	"lib32",  "lib64",	 "libexec",	  "man",	"node_modules",
	"pkg",	"pkgs",	  "share",	 "site-packages", "toolchains", "versions",
};

bool survey_is_bulk(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(bulk_names); i++)
		if (strcmp(name, bulk_names[i]) == 0)
			return true;
	return false;
}

void survey_enter(struct survey *survey, const char *name)
{
	strings_adopt(&survey->queue, pathname_join(survey->path, name));
}

static void visit(struct survey *survey, int directory, struct dirent64 *entry)
{
	struct stat status;

	if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
		return;
	if (entry->d_type == DT_UNKNOWN &&
	    fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		entry->d_type = IFTODT(status.st_mode);
	survey->entries_left--;
	survey->visit(survey, directory, entry);
}

/* Not through opendir(), which costs another call and an allocation for each directory. */
static int list(struct survey *survey)
{
	scoped_fd int directory = open(survey->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char listing[LISTING_SIZE];
	struct dirent64 *entry;
	ssize_t len = -1;

	while (directory >= 0 && survey->entries_left &&
	       (len = getdents64(directory, listing, sizeof(listing))) > 0) {
		for (ssize_t at = 0; at < len && survey->entries_left; at += entry->d_reclen) {
			entry = (void *)(listing + at);
			visit(survey, directory, entry);
			if (entry->d_off == END_OF_DIRECTORY)
				return 0;
		}
	}
	return len < 0 && errno != ENOENT && errno != ENOTDIR ? -1 : 0;
}

void survey_run(struct survey *survey)
{
	while (survey->next < survey->queue.count && survey->entries_left) {
		survey->path = survey->queue.items[survey->next++];
		if (list(survey) < 0 && survey->failed)
			survey->failed(survey);
	}
	strings_free(&survey->queue);
	survey->next = 0;
}
