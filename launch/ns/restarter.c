#include "launch/ns/restarter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launch/ns/init.h"
#include "launch/ns/protocol.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/privilege.h"
#include "lib/base/report.h"

#define PID_SIZE 4

static int take_up_post(int socket, struct sandbox_spec *spec, struct parcel *heirlooms,
			struct error *err)
{
	if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0 ||
	    prctl(PR_SET_NAME, "exeat-restarter", 0UL, 0UL, 0UL) < 0 ||
	    streams_adopt_pipes(spec->streams, err) < 0 || close_other_fds(&socket, 1) < 0)
		return error_errno(err, "cannot detach from the broker");
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		spec->streams[fd].pipe = fd;
	if (parcel_receive(socket, -1, heirlooms) < 0 || heirlooms->fd_count != HEIRLOOMS)
		return error_set(err, "no word from the broker");
	if (setns(heirlooms->fds[HEIRLOOM_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
	    setns(heirlooms->fds[HEIRLOOM_NET_NAMESPACE], CLONE_NEWNET) < 0)
		return error_errno(err, "cannot enter the sandbox's namespaces");
	/* Or a server's last connections would keep its successor from the port for a minute. */
	if (write_setting(AT_FDCWD, "/proc/sys/net/ipv4/tcp_max_tw_buckets", "0") < 0)
		errno = 0; /* A container has /proc/sys read-only. */
	return privilege_forbid_tracing(err);
}

static int spawn_for(int broker, const struct sandbox_spec *spec, int socket_maker,
		     struct error *err)
{
	scoped_buffer struct buffer answer = { 0 };
	scoped_parcel struct parcel order = { 0 };
	long pid;

	if (parcel_receive(broker, -1, &order) < 0 || order.fd_count != 1)
		return error_set(err, "no word from the broker");
	pid = syscall(SYS_clone, CLONE_NEWPID | CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
	if (pid == 0)
		init_succeed(order.fds[0], socket_maker, spec);
	if (pid < 0)
		return error_errno(err, "cannot start a new init");
	buffer_add_number(&answer, PID_SIZE, (uint64_t)pid);
	if (parcel_send(broker, RESTARTER_SPAWNED, buffer_slice(&answer), NULL, 0) < 0)
		return error_errno(err, "cannot answer the broker");
	return 0;
}

static _Noreturn void serve(int broker, struct sandbox_spec spec)
{
	struct parcel heirlooms = { 0 };
	struct error err;

	if (take_up_post(broker, &spec, &heirlooms, &err) == 0)
		while (spawn_for(broker, &spec, heirlooms.fds[HEIRLOOM_SOCKET_MAKER], &err) == 0)
			continue;
	if (parcel_send(broker, INIT_FAILED, slice_of(err.text), NULL, 0) < 0)
		errno = 0; /* The broker has gone. */
	_exit(EXIT_OWN_FAILURE);
}

int restarter_create(struct restarter *restarter, const struct sandbox_spec *spec,
		     struct error *err)
{
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_errno(err, "cannot create a channel to the restarter");
	pid = fork();
	if (pid == 0)
		serve(pair[1], *spec);
	close_fd(&pair[1]);
	if (pid < 0) {
		close_fd(&pair[0]);
		return error_errno(err, "cannot start the restarter");
	}
	*restarter = (struct restarter){ pid, pair[0] };
	return 0;
}

int restarter_endow(const struct restarter *restarter, const int heirlooms[HEIRLOOMS],
		    struct error *err)
{
	if (parcel_send(restarter->socket, RESTARTER_ENDOW, SLICE(""), heirlooms, HEIRLOOMS) < 0)
		return error_errno(err, "cannot instruct the restarter");
	return 0;
}

pid_t restarter_spawn(const struct restarter *restarter, int *socket, struct error *err)
{
	scoped_parcel struct parcel answer = { 0 };
	scoped_fd int ours = -1, theirs = -1;
	struct slice payload;
	uint64_t pid;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_errno(err, "cannot create a channel to the sandbox");
	ours = pair[0];
	theirs = pair[1];
	/* If it has gone, its last words say why. */
	if ((parcel_send(restarter->socket, RESTARTER_SPAWN, SLICE(""), &theirs, 1) < 0 &&
	     errno != EPIPE) ||
	    parcel_receive(restarter->socket, STAGE_TIMEOUT_MS, &answer) < 0)
		return error_errno(err, "no word from the restarter");
	payload = buffer_slice(&answer.payload);
	if (answer.type != RESTARTER_SPAWNED || !cursor_number(&payload, PID_SIZE, &pid))
		return error_set(err, "%s", buffer_text(&answer.payload));
	*socket = take_fd(&ours);
	return (pid_t)pid;
}

void restarter_destroy(struct restarter *restarter)
{
	if (!restarter->pid)
		return;
	kill(restarter->pid, SIGKILL);
	while (waitpid(restarter->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	close_fd(&restarter->socket);
	restarter->pid = 0;
}
