#include "broker/workspace/directory_watch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "lib/base/pathname.h"

/* It is never queued twice, and does nothing to a thread that does not block it. */
#define WATCH_SIGNAL SIGURG
#define EVENTS (DN_CREATE | DN_DELETE | DN_RENAME | DN_ATTRIB | DN_MULTISHOT)

/* A build that makes files without pause must not keep the broker busy. */
#define REST_MS 2
#define POLL_MS 100

static void on_signal(void *context)
{
	struct directory_watch *watch = context;
	struct signalfd_siginfo info[2];

	if (read(watch->signals, info, sizeof(info)) < 0)
		return;
	task_cancel(&watch->signal_task);
	task_after(&watch->rest_task, REST_MS);
	watch->changed(watch->context);
}

static void on_rested(void *context)
{
	struct directory_watch *watch = context;

	task_watch(&watch->signal_task, watch->signals, EV_READ);
}

static void on_poll(void *context)
{
	struct directory_watch *watch = context;

	task_after(&watch->poll_task, POLL_MS);
	watch->changed(watch->context);
}

void directory_watch_begin(struct directory_watch *watch, void (*changed)(void *context),
			   void *context)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, WATCH_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	*watch = (struct directory_watch){ .changed = changed,
					   .context = context,
					   .signals =
						   signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC) };
	task_init(&watch->signal_task, on_signal, watch);
	task_init(&watch->rest_task, on_rested, watch);
	task_init(&watch->poll_task, on_poll, watch);
	if (watch->signals >= 0)
		on_rested(watch);
}

static bool subscribe(int fd)
{
	struct f_owner_ex this_thread = { F_OWNER_TID, gettid() };

	return fcntl(fd, F_SETSIG, WATCH_SIGNAL) == 0 && fcntl(fd, F_NOTIFY, EVENTS) == 0 &&
	       fcntl(fd, F_SETOWN_EX, &this_thread) == 0;
}

void directory_watch_add(struct directory_watch *watch, int dir, const char *path)
{
	scoped_fd int fd = open_without_links(dir, path, O_RDONLY | O_DIRECTORY, 0);

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return;
	if (fd >= 0 && watch->signals >= 0 && watch->count < WATCHED_DIRECTORIES_MAX &&
	    subscribe(fd))
		watch->fds[watch->count++] = take_fd(&fd);
	else
		directory_watch_poll(watch);
}

void directory_watch_poll(struct directory_watch *watch)
{
	if (!watch->polls)
		task_after(&watch->poll_task, POLL_MS);
	watch->polls = true;
}

void directory_watch_clear(struct directory_watch *watch)
{
	while (watch->count)
		close_fd(&watch->fds[--watch->count]);
}

void directory_watch_repeat(const struct directory_watch *watch)
{
	if (watch->signals >= 0)
		(void)raise(WATCH_SIGNAL);
}

void directory_watch_end(struct directory_watch *watch)
{
	if (!watch->changed)
		return;
	task_cancel(&watch->signal_task);
	task_cancel(&watch->rest_task);
	task_cancel(&watch->poll_task);
	directory_watch_clear(watch);
	close_fd(&watch->signals);
}
