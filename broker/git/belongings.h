/* The files and programs that the user's git settings name, and whether the sandbox has them. */
#pragma once

#include "launch/ns/view.h"

#define BELONGINGS_DIRECTORY VIEW_OWN_DIRECTORY "/git"
#define BELONGINGS_BYTES_MAX ((size_t)4 << 20)
#define BELONGINGS_ENTRIES_MAX 512

/* Set the view, and leave the rest zeroes. */
struct belongings {
	struct view *view;
	size_t files, bytes, entries;
};

/* A place for a file of our making that no other has, for free(). */
char *belongings_new_place(struct belongings *belongings);
MUST_CHECK int belongings_put(struct belongings *belongings, const char *place,
			      struct slice contents, struct error *err);

/* Both make the host's `path` readable, and give its place, for free(); or NULL if it is absent. */
MUST_CHECK int belongings_bring_file(struct belongings *belongings, const char *path, char **place,
				     struct error *err);
MUST_CHECK int belongings_bring_directory(struct belongings *belongings, const char *path,
					  char **place, struct error *err);

/* Shows the programs that a shell's command names by their paths. */
void belongings_bring_programs(struct belongings *belongings, const char *command);

/* Does the command begin with a program that is there, and that needs no desktop? */
bool belongings_can_run(const struct view *view, const char *command);
