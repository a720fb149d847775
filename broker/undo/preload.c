#include "broker/undo/preload.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "lib/base/alloc.h"
#include "lib/base/pathname.h"

#define THREADS_MAX 4
#define BATCH 256

struct preload {
	const struct changeset *known;
	atomic_bool *is_untouched;
	atomic_size_t batches_taken, walked;
	pthread_t threads[THREADS_MAX];
	size_t thread_count;
};

static void check_batch(struct preload *preload, size_t first, size_t end)
{
	scoped_free char *directory = NULL;
	scoped_fd int fd = -1;

	for (size_t i = first; i < end; i++) {
		const struct edit *edit = &preload->known->edits[i];
		const char *name = pathname_last(edit->path);
		struct slice parent = { edit->path, (size_t)(name - edit->path) };
		struct stat status;
		struct item now;

		if (!S_ISREG(edit->after.mode))
			continue;
		if (!slice_equal(parent, slice_of(directory))) {
			free(directory);
			directory = slice_dup(parent);
			close_fd(&fd);
			fd = open_without_links(AT_FDCWD, directory, O_PATH, 0);
		}
		if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		now = item_of_status(&status);
		preload->is_untouched[i] = item_is_untouched(&edit->after, &now);
	}
}

static void *check(void *context)
{
	struct preload *preload = context;
	size_t count = preload->known->count;

	for (size_t done; (done = BATCH * preload->batches_taken++) + preload->walked < count;)
		check_batch(preload, count - size_min(count, done + BATCH), count - done);
	return NULL;
}

struct preload *preload_begin(const struct changeset *known)
{
	struct preload *preload;
	cpu_set_t cores;

	if (!known || known->count <= BATCH || sched_getaffinity(0, sizeof(cores), &cores) < 0)
		return NULL;
	preload = xalloc(sizeof(*preload));
	preload->known = known;
	preload->is_untouched = xalloc(known->count * sizeof(*preload->is_untouched));
	while (preload->thread_count < size_min(THREADS_MAX, (size_t)CPU_COUNT(&cores) - 1) &&
	       pthread_create(&preload->threads[preload->thread_count], NULL, check, preload) == 0)
		preload->thread_count++;
	return preload;
}

bool preload_vouches(struct preload *preload, size_t index)
{
	if (!preload)
		return false;
	atomic_store_explicit(&preload->walked, index, memory_order_relaxed);
	return preload->is_untouched[index];
}

void preload_end(struct preload *preload)
{
	if (!preload)
		return;
	preload->walked = preload->known->count;
	for (size_t i = 0; i < preload->thread_count; i++)
		pthread_join(preload->threads[i], NULL);
	free(preload->is_untouched);
	free(preload);
}
