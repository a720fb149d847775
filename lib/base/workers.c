#include "lib/base/workers.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/alloc.h"
#include "lib/base/loop.h"
#include "lib/base/report.h"

#define STACK_SIZE ((size_t)1 << 20)

STAILQ_HEAD(work_queue, work);

struct workers {
	pthread_mutex_t lock; /* guards the two queues, `load` and `threads` */
	pthread_cond_t has_work;
	struct work_queue waiting, finished;
	size_t load, threads, threads_max;
	int bell;
	struct task task;
};

void workers_post(struct workers *workers, struct work *work)
{
	pthread_mutex_lock(&workers->lock);
	STAILQ_INSERT_TAIL(&workers->finished, work, entry);
	pthread_mutex_unlock(&workers->lock);
	eventfd_write(workers->bell, 1);
}

static void carry_out(struct workers *workers, struct work *work)
{
	bool reports_back = work->done != NULL;

	work->run(work);
	if (reports_back)
		workers_post(workers, work);
}

static _Noreturn void *work_forever(void *context)
{
	struct workers *workers = context;

	pthread_mutex_lock(&workers->lock);
	for (;;) {
		struct work *work = STAILQ_FIRST(&workers->waiting);

		if (!work) {
			pthread_cond_wait(&workers->has_work, &workers->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&workers->waiting, entry);
		pthread_mutex_unlock(&workers->lock);
		carry_out(workers, work);
		pthread_mutex_lock(&workers->lock);
		workers->load--;
	}
}

static void on_bell(void *context)
{
	struct workers *workers = context;
	struct work *work, *next;
	eventfd_t rings;

	eventfd_read(workers->bell, &rings);
	pthread_mutex_lock(&workers->lock);
	work = STAILQ_FIRST(&workers->finished);
	STAILQ_INIT(&workers->finished);
	pthread_mutex_unlock(&workers->lock);
	for (; work; work = next) {
		next = STAILQ_NEXT(work, entry);
		work->done(work);
	}
}

struct workers *workers_new(size_t threads_max)
{
	struct workers *workers = xalloc(sizeof(*workers));

	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->has_work, NULL);
	STAILQ_INIT(&workers->waiting);
	STAILQ_INIT(&workers->finished);
	workers->threads_max = threads_max;
	workers->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (workers->bell < 0)
		fatal("cannot create an eventfd: %s", strerror(errno));
	task_init(&workers->task, on_bell, workers);
	task_watch(&workers->task, workers->bell, EV_READ);
	return workers;
}

int workers_start_thread(void *(*run)(void *), void *context, size_t stack_size)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_size);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	error = pthread_create(&thread, &attributes, run, context);
	pthread_attr_destroy(&attributes);
	errno = error;
	return error ? -1 : 0;
}

/* With one thread running the work gets done in the end, so only the first must start. */
static void add_thread(struct workers *workers)
{
	if (workers_start_thread(work_forever, workers, STACK_SIZE) == 0)
		workers->threads++;
	else if (workers->threads == 0)
		fatal("cannot start a thread: %s", strerror(errno));
}

void workers_submit(struct workers *workers, struct work *work)
{
	pthread_mutex_lock(&workers->lock);
	STAILQ_INSERT_TAIL(&workers->waiting, work, entry);
	if (++workers->load > workers->threads && workers->threads < workers->threads_max)
		add_thread(workers);
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&workers->has_work);
}
