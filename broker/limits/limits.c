#include "broker/limits/limits.h"

#include <fcntl.h>
#include <sys/statfs.h>
#include <time.h>

#include "broker/limits/controllers.h"
#include "broker/limits/nproc.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"

#define GRACE_MS 2000
#define LOOK_INTERVAL_MS 200

struct limits {
	struct session *session;
	struct controllers controllers;
	uint64_t readings[LIMIT_TIME]; /* at the last look */
	struct task look, deadline;
	uint64_t ends_at;
	timer_t alarm;
	bool has_alarm, out_of_time;
};

static const struct {
	const char *name, *consequence;
} wording[LIMIT_KINDS] = {
	[LIMIT_MEMORY] = { "memory", "a process was killed" },
	[LIMIT_CPUS] = { "cpus", "the workload is being slowed" },
	[LIMIT_PIDS] = { "pids", "no more processes or threads can start" },
	[LIMIT_TMP] = { "tmp", "/tmp, /var/tmp, /dev/shm and the home are full" },
	[LIMIT_DISK] = { "disk", "the home and the overlays are full" },
	[LIMIT_TIME] = { "time", "the workload is being ended" },
};

void limits_record(struct session *session, enum limit limit)
{
	scoped_free char *remedy = xformat("to allow more, raise limits.%s", wording[limit].name);
	struct record record;

	record_init(&record, EVENT_LIMIT);
	record_text(&record, FIELD_LIMIT, wording[limit].name);
	record_text(&record, FIELD_DETAIL, wording[limit].consequence);
	record_text(&record, FIELD_REMEDY, remedy);
	ledger_add(&session->ledger, &record);
}

static bool is_full(int file_system)
{
	struct statfs now;

	return fstatfs(file_system, &now) == 0 && (now.f_bfree == 0 || now.f_ffree == 0);
}

/* The root itself may be a tree's. */
static bool scratch_is_full(int root)
{
	scoped_fd int own = open_without_links(root, &VIEW_OWN_DIRECTORY[1], O_PATH, 0);

	return own >= 0 && is_full(own);
}

/* A number that rises when the limit is hit: a count of hits, or 1 for as long as it is full. */
static uint64_t take_reading(const struct limits *limits, enum limit limit)
{
	const struct sandbox *sandbox = &limits->session->sandbox;
	const struct limits_policy *policy = &limits->session->policy->limits;
	int root = sandbox->handles.fds[HANDLE_ROOT];

	if (limit == LIMIT_TMP)
		return policy->tmp_bytes && scratch_is_full(root);
	if (limit == LIMIT_DISK)
		return policy->disk_bytes && is_full(sandbox->handles.fds[HANDLE_DISK]);
	if (limit == LIMIT_PIDS && sandbox->start.tasks_max)
		return nproc_count(root) >= policy->pids;
	/* A busy workload is throttled ten times a second, which is news only once. */
	if (limit == LIMIT_CPUS)
		return limits->readings[limit] ||
		       controllers_hits(&limits->controllers, CONTROLLER_CPU);
	return controllers_hits(&limits->controllers, (enum controller)limit);
}

static void look(struct limits *limits)
{
	for (enum limit limit = 0; limit < LIMIT_TIME; limit++) {
		uint64_t reading = take_reading(limits, limit);

		if (reading > limits->readings[limit])
			limits_record(limits->session, limit);
		limits->readings[limit] = reading;
	}
}

void limits_look(struct session *session)
{
	if (session->limits)
		look(session->limits);
}

static void on_look(void *context)
{
	struct limits *limits = context;

	look(limits);
	task_after(&limits->look, LOOK_INTERVAL_MS);
}

static void on_deadline(void *context)
{
	struct limits *limits = context;
	struct sandbox *sandbox = &limits->session->sandbox;

	if (limits->session->gate.stopping)
		gate_link_stop(limits->session, GATE_STOP, 0);
	if (!sandbox->init)
		return;
	if (limits->out_of_time) {
		sandbox_signal(sandbox, SIGKILL, false);
		return;
	}
	limits->out_of_time = true;
	sandbox_signal(sandbox, SIGTERM, true);
	task_after(&limits->deadline, GRACE_MS);
	limits_record(limits->session, LIMIT_TIME);
}

/*
 * A workload can suspend its job, and SIGSTOP suspends the broker alone. Therefore the kernel
 * continues the broker at the deadline, and every second after it.
 */
static int start_clock(struct limits *limits, uint64_t ms, struct error *err)
{
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec when = { .it_value = { (time_t)(ms / 1000), (long)(ms % 1000) * 1000000 },
				   .it_interval.tv_sec = 1 };

	limits->has_alarm = timer_create(CLOCK_MONOTONIC, &wake, &limits->alarm) == 0;
	if (!limits->has_alarm || timer_settime(limits->alarm, 0, &when, NULL) < 0)
		return error_errno(err, "limits.time cannot be enforced: cannot set a timer");
	limits->ends_at = loop_now() + ms;
	task_after(&limits->deadline, ms);
	return 0;
}

static int enforce(struct limits *limits, enum controller controller, uint64_t amount,
		   struct error *err)
{
	if (!amount || controllers_limit(&limits->controllers, controller, amount, err) == 0)
		return 0;
	if (controller != CONTROLLER_PIDS || !nproc_binds_us())
		return error_prefix(err, "limits.%s cannot be enforced here",
				    wording[controller].name);
	/* The kernel counts each user's processes apart. */
	if (id_map_is_wide(&limits->session->view.ids))
		return error_set(
			err, "limits.pids needs a cgroup to hold over subordinate ids, and none "
			     "can be had here; add --single-id");
	/* A restarter is in the sandbox's user namespace, and so is counted. */
	limits->session->sandbox.start.tasks_max =
		amount + (limits->session->sandbox.restarter.pid != 0);
	return 0;
}

/* A guest's size and its own kernel see to the rest. */
static struct limits_policy left_to_the_host(const struct session *session)
{
	struct limits_policy limits = session->policy->limits;

	if (!session->settings->vm.wanted)
		return limits;
	limits.memory_bytes = limits.pids = 0;
	if (limits.millicpus % MILLICPUS_PER_CPU == 0)
		limits.millicpus = 0;
	return limits;
}

int limits_start(struct session *session, struct error *err)
{
	const struct limits_policy ours = left_to_the_host(session), *policy = &ours;
	bool watched = policy->memory_bytes || policy->millicpus || policy->pids ||
		       policy->tmp_bytes || policy->disk_bytes;
	struct sandbox_start *start = &session->sandbox.start;
	struct limits *limits;

	if (!watched && !policy->time_ms)
		return 0;
	session->limits = limits = xalloc(sizeof(*limits));
	limits->session = session;
	limits->controllers.delegation = (struct delegation){
		.id = session->id,
		.processes = { getpid(), session->gate.pid, session->sandbox.init,
			       session->sandbox.restarter.pid },
		.process_count = OWN_PROCESSES_MAX - !session->sandbox.restarter.pid,
	};
	task_init(&limits->look, on_look, limits);
	task_init(&limits->deadline, on_deadline, limits);
	if (enforce(limits, CONTROLLER_MEMORY, policy->memory_bytes, err) < 0 ||
	    enforce(limits, CONTROLLER_CPU, policy->millicpus, err) < 0 ||
	    enforce(limits, CONTROLLER_PIDS, policy->pids, err) < 0)
		return -1;
	for (size_t i = 0; i < limits->controllers.cgroup_count; i++)
		start->cgroups[start->cgroup_count++] = limits->controllers.cgroups[i].entrance;
	if (watched)
		task_after(&limits->look, LOOK_INTERVAL_MS);
	return policy->time_ms ? start_clock(limits, policy->time_ms, err) : 0;
}

bool limits_out_of_time(const struct session *session)
{
	const struct limits *limits = session->limits;

	return limits && limits->has_alarm && loop_now() >= limits->ends_at;
}

void limits_finish(struct session *session)
{
	scoped_free struct limits *limits = take_pointer(&session->limits);
	uint64_t peak_bytes;

	if (!limits)
		return;
	task_cancel(&limits->look);
	task_cancel(&limits->deadline);
	if (limits->has_alarm)
		timer_delete(limits->alarm);
	look(limits);
	peak_bytes = controllers_peak_memory(&limits->controllers);
	if (peak_bytes)
		session->sandbox.usage.peak_bytes = peak_bytes;
	controllers_release(&limits->controllers);
	if (limits->out_of_time && !session->failed)
		session->status = EXIT_TIME_LIMIT;
}
