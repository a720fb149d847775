#include "broker/git/support.h"

#include "broker/workspace/identity.h"

int git_support_plan(struct git_support **support, const struct workspace_setup *setup,
		     const struct repository *repository, struct error *err)
{
	*support = NULL;
	return identity_plan(setup->view, repository->directory, err);
}
