/* A session with a gate and a log but no sandbox, for workloads that something else launched. */
#pragma once

#include "broker/session.h"

/* Holds the signals that supervise.h does, and makes the event loop. There is one a process. */
struct session *standalone_begin(const struct policy *policy, const struct run_settings *settings);

/* Opens the log and writes the `start` record. */
MUST_CHECK int standalone_open_log(struct session *session, struct error *err);

/* If the log's file has been moved aside, starts a new one under its name. */
MUST_CHECK int standalone_rotate_log(struct session *session, struct error *err);

/* Ends the gate and the leases, writes the `exit` record, and returns the exit status. */
int standalone_conclude(struct session *session);

/* Warns of each key that only a sandbox can honour, unless it is in `said`, and adds it there. */
void standalone_warn(const struct policy *policy, struct strings *said);

/* Fails if the policy would allow less than it says. */
MUST_CHECK int standalone_check(const struct policy *policy, struct error *err);
