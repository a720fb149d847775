#include "broker/workspace/inside.h"

#include <sched.h>
#include <sys/wait.h>

/* A process with threads cannot enter a user namespace, and could never leave it. */
static int run(const struct workspace_setup *setup, bool among_mounts, int (*work)(void *context),
	       void *context)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(setns(setup_handle(setup, HANDLE_USER_NAMESPACE), CLONE_NEWUSER) < 0 ||
				      (among_mounts &&
				       setns(setup_handle(setup, HANDLE_MOUNT_NAMESPACE),
					     CLONE_NEWNS) < 0) ||
				      work(context) < 0
			      ? errno
			      : 0);
	if (child < 0)
		return -1;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return errno ? -1 : 0;
}

int inside_run(const struct workspace_setup *setup, int (*work)(void *context), void *context)
{
	return run(setup, true, work, context);
}

int inside_run_as_owner(const struct workspace_setup *setup, int (*work)(void *context),
			void *context)
{
	return id_map_is_wide(&setup->view->ids) ? run(setup, false, work, context) : work(context);
}
