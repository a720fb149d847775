#include "broker/limits/limits.h"

int limits_start(struct session *session, struct error *err)
{
	(void)session;
	(void)err;
	return 0;
}

void limits_finish(struct session *session)
{
	(void)session;
}
