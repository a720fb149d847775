#include "broker/control/control.h"

#include <sys/socket.h>

#include "broker/control/place.h"
#include "broker/control/request.h"
#include "broker/session.h"
#include "lib/base/alloc.h"

#define FULL_PAUSE_MS 100

struct control {
	struct session *session;
	int listener;
	char *path;
	struct task accept, amended;
	struct requests requests;
};

static int hide_sockets(struct session *session, struct error *err)
{
	scoped_strings struct strings directories = { 0 };

	place_directories(&directories);
	strings_each(directory, &directories) {
		scoped_trail struct trail hidden = { 0 };

		view_cover(&session->view, STEP_SEAL, *directory);
		if (session->policy->network.sockets.count)
			trail_follow(*directory, &hidden);
		for (size_t i = 0; hidden.exists && i < session->view.count; i++)
			if (session->view.steps[i].kind == STEP_SOCKET &&
			    pathname_within(session->view.steps[i].source, hidden.end))
				return error_set(err,
						 "%s controls a sandbox, so none may reach it; "
						 "remove it from network.sockets",
						 session->view.steps[i].source);
	}
	return 0;
}

int control_plan(struct session *session, struct error *err)
{
	const struct run_settings *settings = session->settings;
	bool is_wanted = settings->name || settings->detach ||
			 session->policy->network.unlisted == UNLISTED_ASKED;
	char *path = NULL;
	int listener = place_claim(session_name(session), &path, err);

	/* A run with --audit needs no directory of its own, and is no weaker without a socket. */
	if (listener < 0 && is_wanted)
		return -1;
	if (listener >= 0) {
		session->control = xalloc(sizeof(*session->control));
		*session->control =
			(struct control){ .session = session, .listener = listener, .path = path };
	}
	return hide_sockets(session, err);
}

static bool is_from_owner(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 &&
	       (peer.uid == geteuid() || peer.uid == 0);
}

static void on_connection(void *context)
{
	struct control *control = context;
	bool is_full = control->requests.count == CONTROL_CONNECTIONS_MAX;
	scoped_fd int fd =
		is_full ? -1 : accept4(control->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0 && is_from_owner(fd))
		request_start(&control->requests, control->session, take_fd(&fd));
	else if (is_full || (fd < 0 && errno != EAGAIN)) {
		task_cancel(&control->accept);
		task_after(&control->accept, FULL_PAUSE_MS);
		return;
	}
	task_watch(&control->accept, control->listener, EV_READ);
}

static void on_amended(void *context)
{
	requests_wake(&((struct control *)context)->requests);
}

void control_start(struct session *session)
{
	struct control *control = session->control;

	if (!control)
		return;
	task_init(&control->accept, on_connection, control);
	task_watch(&control->accept, control->listener, EV_READ);
	task_init(&control->amended, on_amended, control);
	session->gate.amend_waiter = &control->amended;
}

const char *control_path(const struct control *control)
{
	return control->path;
}

void control_close(struct session *session)
{
	struct control *control = session->control;

	if (!control)
		return;
	task_cancel(&control->accept);
	task_cancel(&control->amended);
	session->gate.amend_waiter = NULL;
	unlink(control->path);
	close_fd(&control->listener);
	requests_conclude(&control->requests);
	free(control->path);
	free(take_pointer(&session->control));
}
