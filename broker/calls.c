#include "broker/calls.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "broker/calls_view.h"
#include "broker/workspace/workspace.h"
#include "launch/ns/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/landlock.h"
#include "lib/base/mountinfo.h"
#include "lib/base/report.h"
#include "notify/filter.h"
#include "notify/handlers.h"
#include "notify/unix_sockets.h"
#include "tapnet/links.h"
#include "tapnet/tap.h"

/* Never freed: the notifier's threads may outlive the session. */
struct calls {
	struct notifier notifier;
	struct buffer guarded;
};

/* A guest nests by its own kernel, and its monitor has no need to. */
static bool nests(const struct session *session)
{
	return session->policy->sandbox.nested && !session->vm;
}

static bool uses_landlock(const struct session *session)
{
	return !nests(session) && landlock_abi() >= LANDLOCK_ABI_RENAMES;
}

int calls_plan(struct session *session, struct error *err)
{
	const struct policy *policy = session->policy;
	bool quiet = session->settings->quiet;

	session->calls = xalloc(sizeof(*session->calls));
	pthread_mutex_init(&session->calls->notifier.lock, NULL);
	if (policy->files.brokered.count && !uses_landlock(session))
		return error_set(
			err,
			"files.brokered needs Landlock ABI 2 (Linux 5.19); use files.read instead");
	if (nests(session) && !quiet)
		report("note: sandbox.nested is on, so the mounts alone, without Landlock, confine "
		       "files");
	if (calls_view_add_sockets(&session->view, &policy->network.sockets, quiet, err) < 0)
		return -1;
	if (calls_view_add_brokered(&session->view, &policy->files.brokered,
				    &session->calls->notifier.brokered_patterns, err) < 0)
		return -1;
	return policy->files.brokered.count ? plan_covers(&session->view, &policy->files, err) : 0;
}

int calls_prepare(struct session *session, struct sandbox_seal *seal, struct error *err)
{
	const struct policy *policy = session->policy;
	struct calls *calls = session->calls;
	struct filter_plan plan = {
		.nested = nests(session),
		.is_root = geteuid() == 0,
		.plays_root = root_is_wanted(&session->settings->root),
		.has_one_id = !id_map_is_wide(&session->view.ids),
		.landlock_guards_sockets =
			uses_landlock(session) && landlock_abi() >= LANDLOCK_ABI_SOCKETS,
		.traps_calls = policy->sandbox.broker_calls,
		.traps_opens = policy->files.brokered.count || session->store.hydrated.count,
	};

	if (policy->network.sockets.count && !plan.landlock_guards_sockets && !plan.traps_calls)
		return error_set(err, "network.sockets needs brokered calls here; remove it, or "
				      "sandbox.broker_calls");
	if (filter_compile_guarded(&plan, &calls->guarded, err) < 0)
		return -1;
	calls->notifier.performs_connects = !plan.landlock_guards_sockets;
	seal->landlock = uses_landlock(session);
	seal->pins_apart = workspace_keeps_pins_apart(session->workspace);
	seal->allowed_calls = filter_allowed(&plan);
	seal->guarded_calls = buffer_slice(&calls->guarded);
	seal->listens = plan.traps_calls;
	return unix_sockets_prepare(&calls->notifier, err);
}

static void on_record(void *session, const struct record *record)
{
	ledger_add(&((struct session *)session)->ledger, record);
}

static bool on_commit(void *session)
{
	return ledger_commit(&((struct session *)session)->ledger);
}

static void on_catch_up(void *session)
{
	channel_poll(&((struct session *)session)->gate.channel);
}

static void on_hydrated(void *trap, uint64_t id, const struct grant *grant)
{
	(void)id;
	open_hydrated(trap, grant->value, grant->failure);
}

static void on_hydrate(void *session, size_t index, struct trap *trap)
{
	store_hydrate(&((struct session *)session)->store, index, on_hydrated, trap, 0);
}

static bool on_exec(void *context, pid_t pid, const char *path)
{
	struct session *session = context;

	workspace_on_exec(session->workspace, pid, path);
	return !session->failed;
}

static int find_brokered_mounts(struct notifier *notifier, const struct view *view)
{
	scoped_buffer struct buffer text = { 0 };
	struct mount_entry mount;

	if (notifier->brokered_patterns.count && mountinfo_reread(notifier->mountinfo, &text) < 0)
		return -1;
	for (struct slice rest = buffer_slice(&text); mountinfo_next(&rest, &mount);) {
		const struct step *step = view_supplier(view, mount.place);

		if (step && step->kind == STEP_BROKERED)
			table_put(&notifier->brokered_mounts,
				  (struct slice){ (const char *)&mount.id, sizeof(mount.id) },
				  notifier);
	}
	return 0;
}

/* Only a short cut, so one that is left out costs nothing but time. */
static void find_plain_mounts(struct notifier *notifier, const struct view *view)
{
	for (const struct step *step = view->steps; step < view->steps + view->count; step++) {
		int top;

		if (step->kind > STEP_WRITE || view_supplier(view, step->place) != step ||
		    notifier->plain_mount_count == PLAIN_MOUNTS_MAX)
			continue;
		top = open_without_links(notifier->root, step->place + 1, O_PATH | O_DIRECTORY, 0);
		if (top >= 0)
			notifier->plain_mounts[notifier->plain_mount_count++] =
				(struct plain_mount){ xstrdup(step->place), top };
	}
}

static int find_files(struct notifier *notifier, const struct session *session, struct error *err)
{
	const struct view *view = &session->view;

	if (notifier->brokered_patterns.count)
		find_plain_mounts(notifier, view);
	if (find_brokered_mounts(notifier, view) < 0)
		return error_errno(err, "cannot list the sandbox's mounts");
	for (const struct step *step = view->steps; step < view->steps + view->count; step++)
		if (step->kind == STEP_SOCKET &&
		    identities_add(&notifier->granted_sockets, notifier->root, step->place + 1) < 0)
			return error_errno(err, "cannot find %s in the sandbox", step->place);
	strings_each(place, &session->store.hydrated)
		if (identities_add(&notifier->hydrated, notifier->root, *place + 1) < 0)
			return error_errno(err, "cannot find %s in the sandbox", *place);
	return 0;
}

static void add_own_addresses(struct notifier *notifier, const char *v4, const char *v6)
{
	notifier->own_addresses[notifier->own_address_count++] = address_of(v4);
	notifier->own_addresses[notifier->own_address_count++] = address_of(v6);
}

int calls_start(struct session *session, int socket_list, struct error *err)
{
	struct notifier *notifier = &session->calls->notifier;
	struct parcel *handles = &session->sandbox.handles;
	struct rlimit files;

	buffer_free(&session->calls->guarded);
	notifier->socket_list = socket_list;
	if (!session->policy->sandbox.broker_calls)
		return 0;
	/* Each waiting call can hold two. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	notifier->policy = session->policy;
	notifier->host = (struct notifier_host){ session,     on_record,  on_commit,
						 on_catch_up, on_hydrate, on_exec };
	notifier->mountinfo = take_fd(&handles->fds[HANDLE_MOUNTINFO]);
	notifier->listener = take_fd(&handles->fds[HANDLE_LISTENER]);
	notifier->pid_namespace = take_fd(&handles->fds[HANDLE_PID_NAMESPACE]);
	notifier->nested = nests(session);
	notifier->root = fcntl(handles->fds[HANDLE_ROOT], F_DUPFD_CLOEXEC, 0);
	if (notifier->root < 0)
		return error_errno(err, "cannot hold the sandbox's root");
	notifier->brokered_detour = BROKERED_DETOUR;
	add_own_addresses(notifier, SANDBOX_ADDRESS_V4, SANDBOX_ADDRESS_V6);
	if (session->settings->tap)
		add_own_addresses(notifier, TAP_GUEST_V4, TAP_GUEST_V6);
	return find_files(notifier, session, err) < 0 ? -1 : notifier_start(notifier, err);
}

/* Under the same number, which a thread may be about to use. */
static int replace(int held, int by)
{
	return dup3(by, held, O_CLOEXEC);
}

int calls_restart(struct session *session, struct error *err)
{
	struct notifier *notifier = &session->calls->notifier;
	int *handles = session->sandbox.handles.fds;
	scoped_fd int listener = take_fd(&handles[HANDLE_LISTENER]);

	if (!session->policy->sandbox.broker_calls)
		return 0;
	notifier_stop(notifier);
	if (replace(notifier->listener, listener) < 0 ||
	    replace(notifier->pid_namespace, handles[HANDLE_PID_NAMESPACE]) < 0 ||
	    replace(notifier->mountinfo, handles[HANDLE_MOUNTINFO]) < 0 ||
	    replace(notifier->root, handles[HANDLE_ROOT]) < 0)
		return error_errno(err, "cannot hold the sandbox's handles");
	return find_files(notifier, session, err) < 0 ? -1 : notifier_start(notifier, err);
}

void calls_annotate(struct session *session, struct record *record)
{
	struct notifier *notifier = &session->calls->notifier;

	if (record->event == EVENT_DNS && record_has(record, FIELD_ADDRESS))
		connect_learn_name(notifier, record_get(record, FIELD_ADDRESS),
				   record_get(record, FIELD_HOST));
	notifier_annotate(notifier, record);
}

void calls_set_policy(struct session *session, const struct policy *policy)
{
	if (session->calls)
		notifier_set_policy(&session->calls->notifier, policy);
}
