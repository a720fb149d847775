/* An overlay cannot rename a directory that was there at the launch. mv copes; git mv does not. */
#pragma once

#include "broker/workspace/setup.h"

/* Says why, once, when the workload starts a `git mv` that may be of a directory. */
void renames_explain(const struct workspace_setup *setup);
