/* A session's delivery to the sinks of its policy. With no sinks, none of this does anything. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

struct session;

/* After the log is opened and before its first record, so that a crash always leaves a cursor. */
MUST_CHECK int shipping_open(struct session *session, struct error *err);

/* After the gate is forked, because it starts threads. */
void shipping_start(struct session *session);

/* False while audit.required holds egress back. It calls gate_link_acknowledge() afterwards. */
bool shipping_admits(struct session *session);

/* After the last record: waits for audit.drain at most, and says what is unsent. */
void shipping_finish(struct session *session);
