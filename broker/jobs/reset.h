/* exeat reset: a new init, new mounts and the command anew, behind the same gate and log. */
#pragma once

#include "broker/session.h"

/* Why a run with these settings cannot be reset; or NULL. Ask before its terminal is opened. */
const char *reset_obstacle(const struct run_settings *settings);

/* After a failure the sandbox is neither the old one nor a new one, and the run must end. */
MUST_CHECK int reset_sandbox(struct session *session, struct error *err);
