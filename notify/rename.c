/* git saves its configuration by renaming a file onto it, and that one is read-only inside. */
#include <fcntl.h>
#include <seccomp.h>

#include "lib/base/pathname.h"
#include "notify/handlers.h"
#include "notify/lookup.h"

static bool copy_operand(const struct trap *trap, size_t index, char path[PATH_MAX])
{
	const __u64 *arguments = trap->call.data.args;

	if (trap->call.data.nr == SCMP_SYS(renameat))
		return lookup_copy_path(trap, (int)arguments[2 * index], arguments[2 * index + 1],
					path);
	return lookup_copy_path(trap, AT_FDCWD, arguments[index], path);
}

bool rename_is_of_interest(struct trap *trap)
{
	return copy_operand(trap, 1, trap->path) &&
	       (strcmp(pathname_last(trap->path), "config") == 0 ||
		strcmp(pathname_last(trap->path), "config.worktree") == 0);
}

void rename_handle(struct trap *trap)
{
	struct notifier_host *host = &trap->notifier->host;
	char from[PATH_MAX];
	struct process who;
	struct record record;
	int result = -1;

	if (copy_operand(trap, 0, from) && process_identify((pid_t)trap->call.pid, &who) &&
	    trap_is_live(trap)) {
		notifier_begin_record(&record, EVENT_OPEN, &who);
		result = host->rename(host->context, from, trap->path, &record);
	}
	if (result < 0)
		trap_continue(trap);
	else
		trap_return(trap, result);
}
