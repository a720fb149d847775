/* In place of vm.c, on processors that the monitor was not written for. */
#include "broker/vm/vm.h"

static int refuse(struct error *err)
{
	return error_set(err, "--vm works only on x86-64; start another monitor with --tap");
}

int vm_prepare(struct session *session, struct sandbox_spec *spec, struct error *err)
{
	(void)spec;
	return session->settings->vm.wanted ? refuse(err) : 0;
}

int vm_plan(struct session *session, struct error *err)
{
	(void)session;
	(void)err;
	return 0;
}

void vm_start(struct session *session, int tap)
{
	(void)session;
	(void)tap;
}

void vm_finish(struct session *session)
{
	(void)session;
}

int vm_check_kvm(struct error *finding)
{
	return refuse(finding);
}

int vm_check_kernel(struct error *finding)
{
	return refuse(finding);
}
