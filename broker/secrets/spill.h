/* Catching a value that the caller is about to hand to the workload by mistake. */
#pragma once

#include "lib/policy/policy.h"

/*
 * Fails if the command, or a variable that the policy passes or sets, holds what a source reads
 * from a variable or a file. It comes before the log has the command.
 */
MUST_CHECK int spill_check(const struct policy *policy, const struct strings *command,
			   struct error *err);
