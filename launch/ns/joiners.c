#include "launch/ns/joiners.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launch/ns/program.h"
#include "launch/ns/protocol.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/report.h"

#define ID_SIZE 8
#define LENGTH_SIZE 4

static struct joiner {
	uint64_t id;
	pid_t pid; /* 0 in a free place */
	int status;
} joiners[JOINERS_MAX];

int joiner_send(const struct sandbox *sandbox, const struct joiner_order *order, struct error *err)
{
	scoped_buffer struct buffer payload = { 0 };

	buffer_add_number(&payload, ID_SIZE, order->id);
	buffer_add_block(&payload, LENGTH_SIZE, slice_of(order->directory));
	strings_encode(&order->arguments, &payload);
	strings_encode(&order->environment, &payload);
	if (payload.len > JOINER_TEXT_MAX)
		return error_set(err, "the command is over %zu MiB; give it the rest as input",
				 JOINER_TEXT_MAX >> 20);
	if (parcel_send(sandbox->socket, INIT_JOIN, buffer_slice(&payload), order->fds,
			JOINER_DESCRIPTORS) < 0)
		return error_errno(err, "cannot instruct the sandbox's init");
	return 0;
}

void joiner_signal(const struct sandbox *sandbox, uint64_t id, int number)
{
	scoped_buffer struct buffer payload = { 0 };

	buffer_add_number(&payload, ID_SIZE, id);
	buffer_add_number(&payload, 1, (uint64_t)number);
	if (parcel_send(sandbox->socket, INIT_JOIN_SIGNAL, buffer_slice(&payload), NULL, 0) < 0)
		return; /* The sandbox has ended, and the command with it. */
}

/* Init has closed some of its own, so what it received may lie where another belongs. */
static void adopt_streams(const int *fds)
{
	int lifted[STANDARD_STREAMS];

	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		lifted[fd] = fcntl(fds[fd], F_DUPFD_CLOEXEC, STANDARD_STREAMS);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		if (dup2(lifted[fd], fd) < 0)
			_exit(EXIT_OWN_FAILURE);
}

static _Noreturn void become(const struct joiner_order *order, const struct sandbox_start *start)
{
	sigset_t none;

	adopt_streams(order->fds);
	program_enter_limits(start);
	/* Close-on-exec is too late: the workload can trace this process before the exec. */
	if (close_other_fds(NULL, 0) < 0)
		fatal("cannot close init's descriptors: %s", strerror(errno));
	if (setsid() < 0 || (isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
		fatal("cannot give the command a session: %s", strerror(errno));
	if (chdir(order->directory) < 0)
		fatal("cannot enter %s in the sandbox: %s", order->directory, strerror(errno));
	/* Whatever started the sandbox has nothing to do with whoever starts this. */
	for (int number = 1; number < SIGRTMIN; number++)
		(void)signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
	environ = order->environment.items;
	program_execute(order->arguments.items);
}

static void tell_status(int pipe, int status)
{
	if (write_all(pipe, &status, sizeof(status)) < 0)
		return; /* Nobody is waiting for it any more. */
}

static void start_joiner(const struct joiner_order *order, struct parcel *parcel,
			 const struct sandbox_start *start)
{
	struct joiner *joiner = joiners;
	pid_t pid;

	while (joiner < joiners + JOINERS_MAX && joiner->pid)
		joiner++;
	pid = joiner < joiners + JOINERS_MAX ? fork() : -1;
	if (pid == 0)
		become(order, start);
	if (pid < 0)
		tell_status(order->fds[JOINER_STATUS], JOINER_NOT_STARTED);
	else
		*joiner = (struct joiner){ order->id, pid, take_fd(&parcel->fds[JOINER_STATUS]) };
}

static bool on_join(uint64_t id, struct slice payload, struct parcel *parcel,
		    const struct sandbox_start *start)
{
	struct joiner_order order = { .id = id };
	struct slice directory;
	bool whole = parcel->fd_count == JOINER_DESCRIPTORS &&
		     cursor_block(&payload, LENGTH_SIZE, &directory) &&
		     strings_decode(&payload, &order.arguments) &&
		     strings_decode(&payload, &order.environment) && order.arguments.count;

	if (whole) {
		order.directory = slice_dup(directory);
		memcpy(order.fds, parcel->fds, sizeof(order.fds));
		start_joiner(&order, parcel, start);
	}
	free(order.directory);
	strings_free(&order.arguments);
	strings_free(&order.environment);
	return whole;
}

static void on_signal(uint64_t id, int number)
{
	/* Until it has made its session, it has no group. */
	for (const struct joiner *joiner = joiners; joiner < joiners + JOINERS_MAX; joiner++)
		if (joiner->pid && joiner->id == id && kill(-joiner->pid, number) < 0)
			kill(joiner->pid, number);
}

bool joiners_obey(struct parcel *parcel, const struct sandbox_spec *spec,
		  const struct sandbox_start *start)
{
	struct slice payload = buffer_slice(&parcel->payload);
	uint64_t id, number;

	/* Beside a virtual machine is not inside it. */
	if (spec->host || !cursor_number(&payload, ID_SIZE, &id))
		return false;
	if (parcel->type == INIT_JOIN)
		return on_join(id, payload, parcel, start);
	if (parcel->type != INIT_JOIN_SIGNAL || !cursor_number(&payload, 1, &number))
		return false;
	on_signal(id, (int)number);
	return true;
}

void joiners_reaped(pid_t pid, int status)
{
	for (struct joiner *joiner = joiners; joiner < joiners + JOINERS_MAX; joiner++) {
		if (joiner->pid == pid && !WIFSTOPPED(status)) {
			tell_status(joiner->status, status);
			close_fd(&joiner->status);
			joiner->pid = 0;
		}
	}
}
