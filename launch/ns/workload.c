#include "launch/ns/workload.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launch/ns/protocol.h"
#include "launch/ns/socket_maker.h"
#include "lib/base/report.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

static _Noreturn void execute(const struct sandbox_spec *spec, char **environment)
{
	const char *program = spec->argv[0];
	int cause;

	setpgid(0, 0);
	/* The broker reads the arguments of the exec, for the log. */
	prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
	sigprocmask(SIG_SETMASK, &spec->signal_mask, NULL);
	environ = environment;
	execvp(program, spec->argv);
	cause = errno;
	if (cause == ENOENT && access(program, F_OK) == 0 && strchr(program, '/'))
		report("%s: its interpreter is not found in the sandbox; share it with --read",
		       program);
	else if (cause == ENOENT)
		report("%s: not found in the sandbox; if it exists outside, share it with --read",
		       program);
	else
		report("%s: %s", program, strerror(cause));
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static int obey(int socket, pid_t workload, struct error *err)
{
	scoped_parcel struct parcel order = { 0 };
	struct slice payload;

	if (parcel_receive(socket, -1, &order) < 0)
		return error_errno(err, "no word from the broker");
	payload = buffer_slice(&order.payload);
	if (order.type != INIT_SIGNAL || payload.len != 2)
		return error_set(err, "the broker spoke out of turn");
	if (!payload.at[1] || kill(-workload, payload.at[0]) < 0)
		kill(workload, payload.at[0]);
	return 0;
}

/* Says whether the workload was among the dead. */
static bool reap(int children, pid_t workload, int *status)
{
	struct signalfd_siginfo ignored;
	pid_t pid;

	while (read(children, &ignored, sizeof(ignored)) > 0)
		continue;
	while ((pid = waitpid(-1, status, WNOHANG | __WALL)) > 0)
		if (pid == workload)
			return true;
	return false;
}

static int report_exit(int socket, int status, struct error *err)
{
	scoped_buffer struct buffer payload = { 0 };

	buffer_add_number(&payload, 2, (uint16_t)status);
	if (parcel_send(socket, INIT_EXITED, buffer_slice(&payload), NULL, 0) < 0)
		return error_errno(err, "cannot answer the broker");
	return 0;
}

int workload_host(int socket, int socket_maker, const struct sandbox_spec *spec, char **environment,
		  struct error *err)
{
	struct pollfd watched[] = { { .fd = socket, .events = POLLIN },
				    { .events = POLLIN },
				    { .fd = socket_maker, .events = POLLIN } };
	sigset_t child_signal;
	pid_t workload;
	int status;

	/* With no handler and nothing else blocked, an init is deaf to signals from inside. */
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_SETMASK, &child_signal, NULL);
	watched[1].fd = signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC);
	workload = watched[1].fd < 0 ? -1 : fork();
	if (workload < 0)
		return error_errno(err, "cannot start the workload");
	if (workload == 0)
		execute(spec, environment);
	/* A pipe's other end must see it closed when the workload closes it. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	for (;;) {
		if (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno != EINTR)
			return error_errno(err, "cannot wait for the workload");
		if (watched[1].revents && reap(watched[1].fd, workload, &status))
			return report_exit(socket, status, err);
		if (watched[2].revents && !socket_maker_serve(socket_maker))
			watched[2].fd = -1;
		if (watched[0].revents && obey(socket, workload, err) < 0)
			return -1;
	}
}
