#include "broker/control/control_options.h"

#include "broker/control/detach.h"
#include "lib/base/report.h"
#include "lib/policy/quantity.h"

int control_option_detach(void *context, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct run_settings *)context)->detach = true;
	return 0;
}

int control_option_ask_timeout(void *context, const char *value, struct error *err)
{
	uint64_t *ms = &((struct run_settings *)context)->ask_timeout_ms;

	if (!duration_parse(slice_of(value), ms) || *ms == 0)
		return error_set(err, "--ask-timeout '%s': write a duration, such as 2m", value);
	return 0;
}

int control_option_ask(void *context, const char *value, struct error *err)
{
	uint64_t *ms = &((struct run_settings *)context)->ask_timeout_ms;

	(void)value;
	(void)err;
	*ms = *ms ? *ms : QUESTION_TIMEOUT_DEFAULT_MS;
	return 0;
}

int control_options_apply(struct policy *policy, const struct run_settings *settings,
			  struct error *err)
{
	strings_each(warning, &policy->warnings)
		if (!settings->quiet)
			report("warning: %s", *warning);
	if (settings->ask_timeout_ms)
		policy->network.unlisted = UNLISTED_ASKED;
	return settings->detach ? detach_begin(root_lock(&settings->root), err) : 0;
}
