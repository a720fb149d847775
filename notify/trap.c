#include "notify/trap.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "notify/notifier.h"

#define SMALLEST_PAGE 4096
#define FIRST_TEXT_READ 256

bool trap_is_live(const struct trap *trap)
{
	return ioctl(trap->notifier->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->call.id) == 0;
}

bool trap_copy(const struct trap *trap, uint64_t from, void *to, size_t len)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process. */
	struct iovec local = { to, len }, remote = { (void *)(uintptr_t)from, len };

	errno = EFAULT;
	return process_vm_readv((pid_t)trap->call.pid, &local, 1, &remote, 1, 0) == (ssize_t)len;
}

/* Never across a page boundary at once: the page after the text may not exist. */
bool trap_copy_text(const struct trap *trap, uint64_t from, char *to, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		step = size_min(SMALLEST_PAGE - (from + done) % SMALLEST_PAGE, size - done);
		step = done ? step : size_min(step, FIRST_TEXT_READ);
		if (!trap_copy(trap, from + done, to + done, step))
			return false;
		if (memchr(to + done, '\0', step))
			return true;
	}
	to[size - 1] = '\0';
	errno = ENAMETOOLONG;
	return false;
}

static void release(struct trap *trap)
{
	close_fd(&trap->file);
	close_fd(&trap->socket);
	trap->notifier->pending--;
	free(trap);
}

/* If the caller has died or been interrupted this fails, and there is nobody left to tell. */
static void respond(struct trap *trap, struct seccomp_notif_resp response)
{
	/* First, so that a socket which the workload goes on to close is really closed. */
	close_fd(&trap->socket);
	response.id = trap->call.id;
	ioctl(trap->notifier->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
	release(trap);
}

void trap_continue(struct trap *trap)
{
	respond(trap, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void trap_return(struct trap *trap, int error)
{
	respond(trap, (struct seccomp_notif_resp){ .error = -error });
}

/* One step adds the descriptor and answers, so an interrupted call cannot leave one behind. */
void trap_return_file(struct trap *trap, int file, bool close_on_exec)
{
	struct seccomp_notif_addfd gift = { .id = trap->call.id,
					    .flags = SECCOMP_ADDFD_FLAG_SEND,
					    .srcfd = (uint32_t)file,
					    .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };

	if (ioctl(trap->notifier->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0)
		trap_return(trap, errno == EBADF ? EMFILE : errno);
	else
		release(trap);
}
