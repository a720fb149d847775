/* Where audit logs are kept. */
#pragma once

#include "launch/ns/view.h"
#include "lib/base/error.h"

/* A new name in the state folder, for free(); or NULL. */
char *log_file_name(const char *sandbox, struct error *err);

/*
 * Opens or creates a log, and puts it out of the workload's reach. Returns a descriptor, and
 * replaces `resolved` with the file's path less any links.
 */
int log_file_open(const char *path, struct view *view, char **resolved, struct error *err);

/* The same for the log's earlier files, and those to come if it `rotates`. `path` is resolved. */
MUST_CHECK int log_file_guard_segments(const char *path, bool rotates, struct view *view,
				       struct error *err);

/* Does the path lead to this open file? */
bool log_file_is_named(int fd, const char *path);

/* Adds the paths of the logs in the state folder. */
void log_file_list(struct strings *paths);

/* The run that one of those is named for, for free(); or NULL. */
char *log_file_sandbox(const char *path);

/* The newest in the state folder, for free(); or NULL. */
char *log_file_latest(struct error *err);
