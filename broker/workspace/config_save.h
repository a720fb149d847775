/* Saving a frozen configuration file on git's behalf, if the change is harmless. */
#pragma once

#include "broker/workspace/guard.h"
#include "broker/workspace/setup.h"

/* As workspace_on_rename(). */
int config_save(const struct workspace_setup *setup, const struct guard *guard, const char *from,
		const char *to, const struct record *who);
