/* Resources released by leaving a block, and small macros that every file uses. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(at, first) __attribute__((format(printf, at, first)))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define scoped_fd __attribute__((cleanup(close_fd)))
#define scoped_free __attribute__((cleanup(free_pointer)))
#define scoped_dir __attribute__((cleanup(close_dir)))

/* Keeps errno, because it runs between a failure and the caller's look at the cause. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void close_dir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

static inline void free_pointer(void *variable)
{
	free(*(void **)variable);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void *take_pointer(void *variable)
{
	void *taken = *(void **)variable;

	*(void **)variable = NULL;
	return taken;
}

static inline size_t size_min(size_t a, size_t b)
{
	return a < b ? a : b;
}
