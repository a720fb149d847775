/* --changes: keeping what an ephemeral run changed. */
#pragma once

#include "broker/session.h"

/* Makes the directory, and keeps the workload from changing it. The layers are planned first. */
MUST_CHECK int harvest_plan(struct session *session, struct error *err);

/* Every process of the sandbox has ended, and its layers are still there. */
void harvest_finish(struct session *session);
