#include "launch/ns/program.h"

#include <sys/resource.h>

#include "lib/base/report.h"

/* Init stays outside the limits, so that it is never the one that is killed for memory. */
void program_enter_limits(const struct sandbox_start *start)
{
	rlim_t with_init = start->tasks_max + 1;
	struct rlimit tasks;

	for (size_t i = 0; i < start->cgroup_count; i++)
		if (write(start->cgroups[i], "0", 1) != 1)
			fatal("cannot move the workload into its cgroup: %s", strerror(errno));
	if (!start->tasks_max)
		return;
	if (getrlimit(RLIMIT_NPROC, &tasks) < 0 ||
	    setrlimit(RLIMIT_NPROC, &(struct rlimit){ size_min(tasks.rlim_cur, with_init),
						      size_min(tasks.rlim_max, with_init) }) < 0)
		fatal("cannot limit the workload's processes: %s", strerror(errno));
}

void program_execute(char **argv)
{
	const char *program = argv[0];
	int cause;

	execvp(program, argv);
	cause = errno;
	if (cause == ENOENT && access(program, F_OK) == 0 && strchr(program, '/'))
		report("%s: its interpreter is not found in the sandbox; share it with --read",
		       program);
	else if (cause == ENOENT)
		report("%s: " PROGRAM_NOT_FOUND, program);
	else
		report("%s: %s", program, strerror(cause));
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}
