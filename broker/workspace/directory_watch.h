/*
 * Learning that a name has come or gone in one of some directories. This is dnotify, because a user
 * has only 128 inotify instances, and closing one takes milliseconds. One for each process.
 */
#pragma once

#include "lib/base/loop.h"

#define WATCHED_DIRECTORIES_MAX 128

struct directory_watch {
	void (*changed)(void *context);
	void *context;
	int signals, fds[WATCHED_DIRECTORIES_MAX];
	size_t count;
	bool polls; /* something could not be watched, so `changed` is called by the clock too */
	struct task signal_task, rest_task, poll_task;
};

/* `changed` is also called when nothing has. */
void directory_watch_begin(struct directory_watch *watch, void (*changed)(void *context),
			   void *context);

/* A directory that does not exist is left out. */
void directory_watch_add(struct directory_watch *watch, int dir, const char *path);
void directory_watch_clear(struct directory_watch *watch);

/* Has `changed` called by the clock too, from now on. */
void directory_watch_poll(struct directory_watch *watch);

/* Has `changed` called once more, soon. */
void directory_watch_repeat(const struct directory_watch *watch);

/* Safe on one that is all zeroes. */
void directory_watch_end(struct directory_watch *watch);
