#include "broker/calls.h"

#include "lib/base/landlock.h"
#include "notify/filter.h"

static struct buffer allowed, guarded;

int calls_plan(struct session *session, struct error *err)
{
	(void)session;
	(void)err;
	return 0;
}

int calls_prepare(struct session *session, struct sandbox_seal *seal, struct error *err)
{
	struct filter_plan plan = { .nested = session->policy->sandbox.nested };

	seal->landlock = !plan.nested && landlock_abi() >= 2;
	plan.landlock_guards_sockets = seal->landlock && landlock_abi() >= 9;
	if (filter_compile_allowed(&plan, &allowed, err) < 0 ||
	    filter_compile_guarded(&plan, &guarded, err) < 0)
		return -1;
	seal->allowed_calls = buffer_slice(&allowed);
	seal->guarded_calls = buffer_slice(&guarded);
	return 0;
}

int calls_start(struct session *session, struct error *err)
{
	return calls_plan(session, err);
}

void calls_finish(struct session *session)
{
	(void)session;
}
