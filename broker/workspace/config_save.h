/* Saving a frozen configuration file on git's behalf, if the change is harmless. */
#pragma once

#include "broker/session.h"
#include "broker/workspace/guard.h"

/* As workspace_on_rename(). */
int config_save(struct session *session, const struct guard *guard, const char *from,
		const char *to, const struct record *who);
