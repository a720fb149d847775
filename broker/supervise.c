#include "broker/supervise.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "broker/control/control.h"
#include "broker/control/detach.h"
#include "broker/limits/limits.h"
#include "broker/streams/streams.h"
#include "broker/terminal/prompter.h"
#include "broker/terminal/suspend.h"
#include "broker/terminal/terminal.h"
#include "broker/workspace/watch.h"
#include "lib/base/report.h"

static const int passed_signals[] = {
	SIGHUP,	 SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
	SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT,
};

struct supervisor {
	struct session *session;
	struct terminal *terminal; /* NULL if there is none */
	struct prompter *prompter;
	int signals;
	bool had_terminal; /* a controlling one */
	struct task signal_task;
};

static void fill_passed_signals(sigset_t *set)
{
	sigemptyset(set);
	for (size_t i = 0; i < ARRAY_SIZE(passed_signals); i++)
		sigaddset(set, passed_signals[i]);
}

void supervise_hold_signals(sigset_t *callers_mask)
{
	sigset_t held;

	fill_passed_signals(&held);
	/* Held for good, so that the calls that would raise them fail instead. */
	sigaddset(&held, SIGPIPE);
	sigaddset(&held, SIGXFSZ);
	watch_add_signals(&held);
	sigprocmask(SIG_BLOCK, &held, callers_mask);
	/* If it were ignored, as a caller may leave it, no child could be waited for. */
	(void)signal(SIGCHLD, SIG_DFL);
}

static void pass_signal(struct supervisor *supervisor, int number, bool from_terminal)
{
	struct terminal *terminal = supervisor->terminal;
	bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;

	if (stops || number == SIGCONT)
		prompter_withdraw(supervisor->prompter);
	if (terminal && number == SIGCONT) {
		terminal_continue(terminal);
		return;
	}
	if (terminal && number == SIGWINCH && terminal_resize(terminal) && from_terminal)
		return;
	/* A terminal signals a whole job; kill() was meant for one process. */
	sandbox_signal(&supervisor->session->sandbox, number,
		       from_terminal || stops || number == SIGCONT);
	if (stops && terminal) {
		terminal_expect_stop(terminal);
	} else if (stops && supervisor->session->sandbox.init) {
		suspend(supervisor->session, SIGSTOP, false);
		sandbox_signal(&supervisor->session->sandbox, SIGCONT, true);
	}
}

static bool has_controlling_terminal(void)
{
	scoped_fd int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return terminal >= 0;
}

/* A shell passes its terminal's hang-up on with kill(), so the sender does not tell them apart. */
static bool asks_for_reload(const struct supervisor *supervisor,
			    const struct signalfd_siginfo *info)
{
	return info->ssi_signo == SIGHUP && info->ssi_code != SI_KERNEL &&
	       supervisor->session->policy->own_source_count &&
	       (!supervisor->had_terminal || has_controlling_terminal());
}

static bool asks_to_end(const struct signalfd_siginfo *info)
{
	return info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
	       info->ssi_signo == SIGTERM;
}

static void on_signal(void *context)
{
	struct supervisor *supervisor = context;
	struct signalfd_siginfo info;

	while (read(supervisor->signals, &info, sizeof(info)) == sizeof(info))
		if (asks_for_reload(supervisor, &info))
			live_reload_unasked(supervisor->session);
		else if (supervisor->session->gate.stopping && asks_to_end(&info))
			gate_link_stop(supervisor->session, GATE_STOP, 0);
		else
			pass_signal(supervisor, (int)info.ssi_signo, info.ssi_code == SI_KERNEL);
}

static void on_workload_status(void *context)
{
	struct supervisor *supervisor = context;
	struct session *session = supervisor->session;
	struct error err;
	int status;

	if (sandbox_read_status(&session->sandbox, &status, &err) < 0) {
		session_fail(session, err.text);
		return;
	}
	if (WIFSTOPPED(status)) {
		prompter_withdraw(supervisor->prompter);
		terminal_follow_stop(supervisor->terminal, WSTOPSIG(status));
		return;
	}
	task_cancel(&session->status_task);
	prompter_close(take_pointer(&supervisor->prompter));
	session->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	session->status =
		session->signal ? SIGNAL_STATUS_BASE + session->signal : WEXITSTATUS(status);
	/* One that was killed, or has had its time, was meant to end now. */
	gate_link_stop(session,
		       session->signal || limits_out_of_time(session) ? GATE_STOP : GATE_DRAIN, 0);
	sandbox_destroy(&session->sandbox);
	if (supervisor->terminal)
		terminal_outlive(supervisor->terminal);
}

int supervise(struct session *session, struct error *err)
{
	struct supervisor supervisor = { .session = session,
					 .had_terminal = has_controlling_terminal() };
	sigset_t passed;

	fill_passed_signals(&passed);
	supervisor.signals = signalfd(-1, &passed, SFD_NONBLOCK | SFD_CLOEXEC);
	if (supervisor.signals < 0)
		return error_errno(err, "cannot receive signals");
	if (session->settings->detach && detach_check_command(session, err) < 0)
		return -1;
	if (streams_start(err) < 0 || terminal_open(session, &supervisor.terminal, err) < 0 ||
	    sandbox_run(&session->sandbox, err) < 0) {
		terminal_close(supervisor.terminal);
		return -1;
	}
	task_init(&supervisor.signal_task, on_signal, &supervisor);
	task_init(&session->status_task, on_workload_status, &supervisor);
	task_watch(&supervisor.signal_task, supervisor.signals, EV_READ);
	task_watch(&session->status_task, session->sandbox.socket, EV_READ);
	control_start(session);
	detach_finish(session_name(session));
	supervisor.prompter = prompter_open(session, supervisor.terminal);
	loop_run();
	prompter_close(supervisor.prompter);
	task_cancel(&supervisor.signal_task);
	task_cancel(&session->status_task);
	close_fd(&supervisor.signals);
	/* After a failure it still runs, and must not while we wait for a slow terminal. */
	sandbox_destroy(&session->sandbox);
	terminal_close(supervisor.terminal);
	return session->ledger.failed ? error_set(err, "%s", session->ledger.failure.text) : 0;
}
