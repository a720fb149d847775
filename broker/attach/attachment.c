#include "broker/attach/attachment.h"

#include <sys/signalfd.h>

#include "broker/attach/envoy.h"
#include "broker/attach/target.h"
#include "broker/audit/speaker.h"
#include "broker/control/control.h"
#include "broker/control/detach.h"
#include "broker/env_file.h"
#include "broker/launch.h"
#include "broker/secrets/spill.h"
#include "broker/standalone.h"
#include "broker/terminal/prompter.h"
#include "lib/base/alloc.h"
#include "lib/base/privilege.h"
#include "lib/policy/judge.h"
#include "tapnet/links.h"

/* How long open connections may go on after a signal. */
#define PATIENCE_MS 10000

struct attachment {
	struct session *session;
	const struct attach_settings *settings;
	struct target target;
	struct veth veth;
	struct prompter *prompter;
	bool is_linked;
	int signals;
	struct task on_signal, on_links, on_target_end;
};

static int blame_target(const struct attachment *attachment, struct error *err)
{
	char *const *words = attachment->settings->run.command.items;

	return error_prefix(err, "%s %s", words[0], words[1]);
}

/* A first GATE_STOP lets open connections finish, and a second only what they have sent. */
static void stop(struct attachment *attachment, enum gate_message order)
{
	prompter_close(take_pointer(&attachment->prompter));
	gate_link_stop(attachment->session, order, PATIENCE_MS);
}

static void on_target_end(void *attachment)
{
	stop(attachment, GATE_DRAIN);
}

static void on_links(void *context)
{
	struct attachment *attachment = context;
	struct error err;

	exits_skip_changes(attachment->veth.changes);
	if (exits_check(attachment->veth.survey, &attachment->veth.own, &err) == 0)
		return;
	task_cancel(&attachment->on_links);
	blame_target(attachment, &err);
	error_prefix(&err, "stopped policing");
	session_fail(attachment->session, err.text);
}

static void on_hang_up(struct session *session)
{
	struct error err;

	if (standalone_rotate_log(session, &err) < 0)
		speaker_say(err.text);
	live_reload_unasked(session);
}

static void on_signal(void *context)
{
	struct attachment *attachment = context;
	struct signalfd_siginfo info;

	while (read(attachment->signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGHUP)
			on_hang_up(attachment->session);
		else
			stop(attachment, GATE_STOP);
}

static int watch(struct attachment *attachment, struct error *err)
{
	static const int heeded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(heeded); i++)
		sigaddset(&set, heeded[i]);
	attachment->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (attachment->signals < 0)
		return error_errno(err, "cannot receive signals");
	task_init(&attachment->on_signal, on_signal, attachment);
	task_init(&attachment->on_links, on_links, attachment);
	task_init(&attachment->on_target_end, on_target_end, attachment);
	task_watch(&attachment->on_signal, attachment->signals, EV_READ);
	task_watch(&attachment->on_links, attachment->veth.changes, EV_READ);
	target_follow(&attachment->target, &attachment->on_target_end);
	return 0;
}

static int link_target(struct attachment *attachment, struct error *err)
{
	const struct attach_settings *settings = attachment->settings;

	if (target_open(&attachment->target, settings->pid, settings->netns, err) < 0 ||
	    envoy_make_veth(&attachment->veth, attachment->target.network, err) < 0)
		return blame_target(attachment, err);
	attachment->is_linked = true;
	return 0;
}

static int hand_over_sockets(struct attachment *attachment, struct error *err)
{
	struct veth *veth = &attachment->veth;
	int gate = attachment->session->gate.socket;
	scoped_fd int resolver = take_fd(&veth->resolver);
	scoped_parcel struct parcel start = {
		.fds = { [GATE_SOCKET_TCP] = take_fd(&veth->capture.tcp),
			 [GATE_SOCKET_DNS_UDP] = take_fd(&veth->capture.dns_udp),
			 [GATE_SOCKET_DNS_TCP] = take_fd(&veth->capture.dns_tcp),
			 [GATE_SOCKET_REFUSED] = take_fd(&veth->capture.refused) },
		.fd_count = GATE_SOCKET_MAKER
	};

	if ((resolver >= 0 && parcel_send(gate, GATE_RESOLVER, SLICE(""), &resolver, 1) < 0) ||
	    parcel_send(gate, GATE_START, SLICE(""), start.fds, start.fd_count) < 0)
		return error_errno(err, "cannot hand the gate its sockets");
	gate_link_serve(attachment->session);
	return 0;
}

static int write_env_file(const struct attachment *attachment, struct slice own_ca,
			  struct error *err)
{
	const struct session *session = attachment->session;
	struct env_file file = { .path = attachment->settings->env_file,
				 .variables = &session->environment,
				 .policy = &session->policy->env,
				 .trust = &session->trust,
				 .own_ca = own_ca };

	return file.path && env_file_write(&file, err) < 0 ? error_prefix(err, "--env-file") : 0;
}

static void warn(const struct attachment *attachment)
{
	const struct policy *policy = attachment->session->policy;
	scoped_strings struct strings passed_over = { 0 };

	/* These are reached at the gateway's address. */
	strings_add(&passed_over, "network.host_ports");
	standalone_warn(policy, &passed_over);
	if (attachment->settings->env_file)
		return;
	if (judge_inspects(policy))
		speaker_say(
			"warning: without --env-file the workload has no placeholders, and cannot "
			"trust the hosts that are inspected");
	if (policy->env.pass.count || policy->env.set.count)
		speaker_say("warning: ignoring env, which only --env-file can deliver");
}

/* The file comes last, so that whoever sees it can start the workload. */
static int start(struct attachment *attachment, struct error *err)
{
	struct session *session = attachment->session;
	struct gate_setup gate = { .has_guest = true, .patience_ms = PATIENCE_MS };
	scoped_buffer struct buffer own_ca = { 0 };

	if (privilege_forbid_tracing(err) < 0 || link_target(attachment, err) < 0 ||
	    launch_gate(session, gate, err) < 0 ||
	    spill_check(session->policy, &session->settings->command, err) < 0 ||
	    control_plan(session, err) < 0 ||
	    store_furnish_variables(&session->store, NULL, &session->environment, err) < 0 ||
	    standalone_open_log(session, err) < 0 ||
	    gate_link_await(&session->gate, &own_ca, err) < 0 ||
	    hand_over_sockets(attachment, err) < 0 || watch(attachment, err) < 0)
		return -1;
	if (!session->settings->quiet)
		warn(attachment);
	if (write_env_file(attachment, buffer_slice(&own_ca), err) < 0)
		return -1;
	trust_free(&session->trust);
	control_start(session);
	return 0;
}

static void say_ready(const struct attachment *attachment)
{
	const struct session *session = attachment->session;
	scoped_free char *line = xformat("attached as %s", session_name(session));

	if (!session->settings->quiet && !session->settings->detach)
		speaker_say(line);
	detach_finish(session_name(session));
}

/* The gate ends first, so that the workload hears that its connections have. */
static void release(struct attachment *attachment)
{
	task_cancel(&attachment->on_signal);
	task_cancel(&attachment->on_links);
	task_cancel(&attachment->on_target_end);
	close_fd(&attachment->signals);
	target_close(&attachment->target);
	gate_link_destroy(&attachment->session->gate);
	if (attachment->is_linked)
		links_withdraw(attachment->veth.routes);
}

int attachment_run(const struct policy *policy, const struct attach_settings *settings)
{
	struct session *session = standalone_begin(policy, &settings->run);
	struct attachment attachment = { .session = session,
					 .settings = settings,
					 .target = { .process = -1, .network = -1 },
					 .signals = -1 };
	struct error err;

	if (start(&attachment, &err) < 0) {
		session_fail(session, err.text);
	} else {
		say_ready(&attachment);
		attachment.prompter = prompter_open(session, NULL);
		loop_run();
		prompter_close(attachment.prompter);
	}
	if (session->ledger.failed)
		session_fail(session, session->ledger.failure.text);
	release(&attachment);
	return standalone_conclude(session);
}
