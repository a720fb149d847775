/* One run of a workload, and everything that the broker holds for it. */
#pragma once

#include "broker/audit/ledger.h"
#include "broker/control/live.h"
#include "broker/control/questions.h"
#include "broker/gate_link.h"
#include "broker/image/root.h"
#include "broker/publish.h"
#include "broker/secrets/store.h"
#include "broker/trust/trust.h"
#include "broker/undo/keeping.h"
#include "broker/workspace/setup.h"

struct vm_settings {
	bool wanted;
	const char *kernel, *kernel_arguments;
	uint64_t boot_timeout_ms;
};

/* The command line of `exeat run`, its policy aside. */
struct run_settings {
	struct strings command, labels;
	char *audit, *learn, *result, *changes; /* absolute */
	const char *name, *workspace, *tap;
	char *started_in; /* the current directory before `workspace` was entered, if it was */
	uint64_t ask_timeout_ms;
	struct publication published[PUBLISHED_PORTS_MAX];
	size_t published_count;
	struct root_settings root;
	struct vm_settings vm;
	bool quiet, checkpoint, review, ephemeral, detach;
};

struct session {
	const struct policy *policy;
	const struct run_settings *settings;
	char id[SANDBOX_ID_LEN + 1];
	uint64_t began;
	sigset_t callers_mask;
	char *log_path;

	struct view view;
	struct strings environment;
	struct trust trust;
	struct parent_proxy parent;
	struct error parent_failure; /* why there is none, where that did not stop the launch */
	struct store store;
	struct ledger ledger;
	struct sandbox sandbox;
	struct gate_link gate;
	struct live live;
	struct questions questions;
	struct control *control;
	struct task status_task; /* waits for the workload's end */
	struct task stop_deadline;
	const char *reset_obstacle; /* NULL if it can be reset */
	struct calls *calls;
	struct learning *learning;
	struct result *result;
	struct harvest *harvest;
	struct keeping keeping;
	struct workspace_setup workspace_setup;
	struct workspace *workspace;
	struct limits *limits;
	struct shipping *shipping;
	struct vm *vm;

	bool started; /* the start record is written */
	bool is_stopping, failed;
	struct error failure;
	int status, signal;
};

/* The process's one session. */
struct session *session_begin(const struct policy *policy, const struct run_settings *settings);

/* Writes the start record, in a log that is open. */
MUST_CHECK int session_log_start(struct session *session, struct error *err);

/* Once the gate has gone: seals the log, reports any failure, and returns the exit status. */
int session_end(struct session *session);

/* Runs the workload to its end. Returns the exit status of `exeat run`. */
int session_run(const struct policy *policy, const struct run_settings *settings);

/* What --name says, or else the id. */
const char *session_name(const struct session *session);

/* Asks the workload to end, and kills it after `grace_ms`. */
void session_stop(struct session *session, uint64_t grace_ms);

/* Ends the run as exeat's own failure. The first cause is the one that is reported. */
void session_fail(struct session *session, const char *cause);
