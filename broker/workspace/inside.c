#include "broker/workspace/inside.h"

#include <sched.h>
#include <sys/wait.h>

/* A process with threads cannot enter a user namespace, and could never leave it. */
int inside_run(const struct workspace_setup *setup, int (*work)(void *context), void *context)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(setns(setup_handle(setup, HANDLE_USER_NAMESPACE), CLONE_NEWUSER) < 0 ||
				      setns(setup_handle(setup, HANDLE_MOUNT_NAMESPACE),
					    CLONE_NEWNS) < 0 ||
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
