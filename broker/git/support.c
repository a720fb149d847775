#include "broker/git/support.h"

#include "broker/git/settings.h"

int git_support_plan(struct git_support **support, const struct workspace_setup *setup,
		     const struct repository *repository, struct error *err)
{
	*support = NULL;
	(void)repository;
	return settings_plan(setup, err);
}

int git_support_start(struct git_support *support, struct error *err)
{
	return git_support_refresh(support, err);
}

int git_support_refresh(struct git_support *support, struct error *err)
{
	(void)support;
	(void)err;
	return 0;
}

void git_support_list_new_submodules(struct git_support *support, struct strings *paths)
{
	(void)support;
	(void)paths;
}

void git_support_finish(struct git_support *support)
{
	free(support);
}
