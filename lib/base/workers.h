/* A bounded pool of threads, for calls that block. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

struct work {
	void (*run)(struct work *work); /* on a worker: may touch nothing but its own work */
	void (*done)(
		struct work *work); /* afterwards, in the event loop; if NULL, `run` may free */
	STAILQ_ENTRY(work) entry;
};

/* A thread of its own, which nobody joins. Fails with errno set. */
int workers_start_thread(void *(*run)(void *), void *context, size_t stack_size);

/* Threads start when there is work for them. A pool lasts as long as the process. */
struct workers *workers_new(size_t threads_max);

/* From any thread. */
void workers_submit(struct workers *workers, struct work *work);

/* From any thread: has `done` called in the event loop, for work that has no `run`. */
void workers_post(struct workers *workers, struct work *work);
