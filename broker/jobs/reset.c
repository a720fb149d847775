#include "broker/jobs/reset.h"

#include "broker/calls.h"
#include "broker/limits/limits.h"
#include "broker/terminal/device.h"
#include "broker/workspace/workspace.h"

const char *reset_obstacle(const struct run_settings *settings)
{
	if (settings->vm.wanted)
		return "a virtual machine would have to boot again; run without --vm, or start "
		       "another";
	if (settings->review)
		return "its changes are kept for review; start it with --ephemeral instead";
	if (!settings->ephemeral && !settings->root.tree)
		return "its changes are the host's already; start it with --ephemeral";
	if (!settings->name && !settings->detach)
		return "it was not made ready for that; start it with --name or --detach";
	if (device_streams())
		return "its workload has a terminal; start it with --detach, or redirect its "
		       "streams";
	return NULL;
}

static int record_reset(struct session *session, struct error *err)
{
	struct record record;

	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "reset");
	ledger_add(&session->ledger, &record);
	return ledger_commit(&session->ledger) ? 0
					       : error_set(err, "%s", session->ledger.failure.text);
}

int reset_sandbox(struct session *session, struct error *err)
{
	struct sandbox *sandbox = &session->sandbox;
	scoped_parcel struct parcel old = { 0 };

	limits_look(session);
	task_cancel(&session->status_task);
	if (sandbox_halt(sandbox, err) < 0 || record_reset(session, err) < 0 ||
	    workspace_drop_changes(session->workspace, err) < 0 ||
	    sandbox_rebuild(sandbox, &old, err) < 0 || calls_restart(session, err) < 0 ||
	    store_start(&session->store, sandbox->handles.fds[HANDLE_ROOT], err) < 0)
		return -1;
	/* Until the old /tmp is gone, it counts against the new workload. */
	if (session->policy->limits.memory_bytes)
		parcel_free(&old);
	/* What was full is now empty, so that filling it again is news. */
	limits_look(session);
	if (workspace_restart(session->workspace, err) < 0 || sandbox_run(sandbox, err) < 0)
		return -1;
	workspace_sweep(session->workspace, &old);
	task_watch(&session->status_task, sandbox->socket, EV_READ);
	return 0;
}
