/* The broker's work while the workload runs. */
#pragma once

#include "broker/session.h"

/* From here on signals wait, to be passed to the workload. Gives the mask as it was. */
void supervise_hold_signals(sigset_t *callers_mask);

/* Starts the workload, and returns when it has ended and the gate has handed in its last records.
 */
MUST_CHECK int supervise(struct session *session, struct error *err);
