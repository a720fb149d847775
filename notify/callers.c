#include "notify/callers.h"

#include "lib/base/alloc.h"
#include "lib/policy/programs.h"

struct caller {
	uint32_t mark;
	pid_t pid;
	const char *exe; /* within `key` */
	char *key;
};

static void forget(struct callers *callers, struct caller *caller)
{
	if (!caller)
		return;
	table_remove(&callers->by_process, slice_of(caller->key));
	free(caller->key);
	free(caller);
}

uint32_t callers_mark(struct callers *callers, const struct policy *policy,
		      const struct process *who)
{
	scoped_free char *key = xformat("%d %s", who->pid, who->exe);
	struct caller *caller = table_get(&callers->by_process, slice_of(key));

	/* Since it was marked, a new rule may have named its program. */
	if (caller &&
	    caller->mark == programs_mark(policy, who->exe, caller->mark & MARK_SERIAL_MAX))
		return caller->mark;
	if (!callers->recent)
		callers->recent = xalloc(CALLERS_MAX * sizeof(struct caller *));
	callers->serial = callers->serial % MARK_SERIAL_MAX + 1;
	caller = xalloc(sizeof(*caller));
	caller->mark = programs_mark(policy, who->exe, callers->serial);
	caller->pid = who->pid;
	caller->key = take_pointer(&key);
	caller->exe = strchr(caller->key, ' ') + 1;
	forget(callers, callers->recent[caller->mark % CALLERS_MAX]);
	callers->recent[caller->mark % CALLERS_MAX] = caller;
	table_put(&callers->by_process, slice_of(caller->key), caller);
	return caller->mark;
}

void callers_annotate(struct callers *callers, struct record *record)
{
	const struct caller *caller =
		callers->recent ? callers->recent[record->caller % CALLERS_MAX] : NULL;

	if (!caller || caller->mark != record->caller)
		return;
	record_number(record, FIELD_PID, (uint64_t)caller->pid);
	memcpy(callers->lent_exe, caller->exe, strlen(caller->exe) + 1);
	record_text(record, FIELD_EXE, callers->lent_exe);
}
