/* Looking through the host's directories at launch, the shallower first, and only so far. */
#pragma once

#include "lib/base/strings.h"

struct survey {
	/* Called for each entry but "." and "..", with its d_type known on any file system. */
	void (*visit)(struct survey *survey, int directory, const struct dirent64 *entry);
	/* If set, it is told of a directory that is there and cannot be listed. errno says why. */
	void (*failed)(struct survey *survey);
	size_t entries_left; /* the survey ends when it is 0 */
	struct strings queue;
	size_t next;
	const char *path; /* of the directory in hand, which is the item before `next` */
};

/* Adds an entry of the directory in hand to the queue. */
void survey_enter(struct survey *survey, const char *name);

/* Lists the directories in the queue, and empties it. */
void survey_run(struct survey *survey);

/* Is this the name of a directory that installers and git fill, and that people leave alone? */
bool survey_is_bulk(const char *name);
