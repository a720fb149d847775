/*
 * A command runs with the user's authority, and again after the workload has started. So nothing
 * that it is made of may be the workload's to write.
 */
#pragma once

#include "broker/secrets/sources/source.h"

/* Finds the program, and makes its environment. */
MUST_CHECK int command_vet(const struct secret_policy *secret, const struct view *view,
			   struct source_setup *setup, struct error *err);
