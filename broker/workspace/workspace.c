#include "broker/workspace/workspace.h"

int workspace_plan(struct session *session, struct error *err)
{
	(void)session;
	(void)err;
	return 0;
}

int workspace_start(struct session *session, struct error *err)
{
	(void)session;
	(void)err;
	return 0;
}

bool workspace_wants_renames(const struct session *session)
{
	(void)session;
	return false;
}

int workspace_on_rename(struct session *session, const char *from, const char *to,
			const struct record *who)
{
	(void)session;
	(void)from;
	(void)to;
	(void)who;
	return -1;
}

void workspace_finish(struct session *session)
{
	(void)session;
}
