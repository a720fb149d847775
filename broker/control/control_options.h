/* The flags of every command that has a control socket. Its settings begin with a run_settings. */
#pragma once

#include "broker/session.h"

int control_option_detach(void *context, const char *value, struct error *err);
int control_option_ask(void *context, const char *value, struct error *err);
int control_option_ask_timeout(void *context, const char *value, struct error *err);

/* clang-format off */
#define CONTROL_OPTIONS \
	{ "detach", 'd', NULL, "print its name once it is ready, and leave it running", \
	  control_option_detach }, \
	{ "ask", 0, NULL, "hold a connection that no rule covers, and ask", control_option_ask }, \
	{ "ask-timeout", 0, "DURATION", "the same, waiting this long for an answer, not 1m", \
	  control_option_ask_timeout }
/* clang-format on */

/* The last step before a session: prints the policy's warnings, and may return in a new process. */
MUST_CHECK int control_options_apply(struct policy *policy, const struct run_settings *settings,
				     struct error *err);
