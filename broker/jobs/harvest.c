#include "broker/jobs/harvest.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include "broker/jobs/saving.h"
#include "broker/output.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"

struct harvest {
	int directory;
};

static int claim(const char *path, struct view *view, struct error *err)
{
	scoped_fd int parent = output_open_directory(path, view, err);
	const char *name = pathname_last(path);
	scoped_dir DIR *directory = NULL;
	struct stat status;
	int fd;

	if (parent < 0)
		return -1;
	if (mkdirat(parent, name, 0777) < 0 && errno != EEXIST)
		return error_errno(err, "cannot create it");
	directory = untrusted_list(parent, name);
	if (!directory || untrusted_next(directory) || fstat(dirfd(directory), &status) < 0 ||
	    status.st_uid != geteuid() || (status.st_mode & 0700) != 0700)
		return error_set(err, "it exists, and is not an empty directory that you own and "
				      "can write; remove it, or name another");
	view_cover(view, STEP_FREEZE, path);
	fd = fcntl(dirfd(directory), F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? error_errno(err, "cannot hold it") : fd;
}

static bool has_layers(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->steps[i].layer)
			return true;
	return false;
}

int harvest_plan(struct session *session, struct error *err)
{
	const char *path = session->settings->changes;
	int directory;

	if (!path)
		return 0;
	if (!has_layers(&session->view))
		return error_set(err,
				 "--changes saves what would be thrown away, and nothing would "
				 "be; add --ephemeral, in a workspace that can be written");
	directory = claim(path, &session->view, err);
	if (directory < 0)
		return error_prefix(err, "--changes %s", path);
	session->harvest = xalloc(sizeof(*session->harvest));
	session->harvest->directory = directory;
	return 0;
}

/* In the sandbox's user namespace, no mode or owner that the workload chose is an obstacle. */
static _Noreturn void save_inside(const struct session *session, int directory, int failure)
{
	struct error err;

	if (setns(session->sandbox.handles.fds[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0)
		error_errno(&err, "cannot enter the sandbox's user namespace");
	else if (saving_save(session, directory, &err) == 0)
		_exit(EXIT_SUCCESS);
	if (write_all(failure, err.text, strlen(err.text)) < 0)
		errno = 0; /* The status says as much. */
	_exit(EXIT_FAILURE);
}

static int save_from_child(const struct session *session, int directory, struct error *err)
{
	scoped_buffer struct buffer failure = { 0 };
	scoped_fd int from_child = -1;
	int ends[2], status = -1;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot make a pipe");
	from_child = ends[0];
	child = fork();
	if (child == 0)
		save_inside(session, directory, ends[1]);
	close_fd(&ends[1]);
	if (child < 0)
		return error_errno(err, "cannot start a process");
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	if (status == 0)
		return 0;
	if (read_all(from_child, sizeof(err->text), &failure) < 0 || failure.len == 0)
		return error_set(err, "the process that saves them was killed");
	return error_set(err, "%s", buffer_text(&failure));
}

void harvest_finish(struct session *session)
{
	scoped_free struct harvest *harvest = take_pointer(&session->harvest);
	scoped_fd int directory = harvest ? harvest->directory : -1;
	struct record record;
	struct error err;

	if (!harvest || session->sandbox.handles.fd_count == 0)
		return;
	if (save_from_child(session, directory, &err) < 0) {
		error_prefix(&err, "--changes %s", session->settings->changes);
		session_fail(session, err.text);
		return;
	}
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "save");
	record_text(&record, FIELD_PATH, session->settings->changes);
	ledger_add(&session->ledger, &record);
}
