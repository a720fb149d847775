#include <linux/kvm.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launch/kvm/confine.h"
#include "tests/unit/core/check.h"

/* A number and three arguments. */
#define CALL(...) ((long[4]){ __VA_ARGS__ })

static void *make_call(void *context)
{
	const long *call = context;

	syscall(call[0], call[1], call[2], call[3], 0L, 0L, 0L);
	return NULL;
}

/* The wait status of a confined process, one of whose threads makes the call. */
static int status_after(long *call)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		struct error err;
		pthread_t thread;

		_exit(prctl(PR_SET_DUMPABLE, 0) < 0 || confine_vmm(&err) < 0 ||
		      pthread_create(&thread, NULL, make_call, call) || pthread_join(thread, NULL));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void what_a_running_machine_needs_is_allowed(UNUSED_STATE)
{
	assert_int_equal(status_after(CALL(SYS_ioctl, -1, KVM_RUN)), 0);
	assert_int_equal(status_after(CALL(SYS_mmap, 0, 0, PROT_READ | PROT_WRITE)), 0);
	assert_int_equal(status_after(CALL(SYS_readv, -1)), 0);
}

static void anything_else_kills_the_whole_process(UNUSED_STATE)
{
#ifdef EXEAT_SANITIZED
	print_message("NOT TESTED: the sanitized build loads no filter\n");
	skip();
#endif
	assert_int_equal(status_after(CALL(SYS_ioctl, -1, KVM_CREATE_VM)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_ioctl, -1, KVM_SET_USER_MEMORY_REGION)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_mmap, 0, 0, PROT_READ | PROT_EXEC)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_mprotect, 0, 0, PROT_EXEC)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_clone, CLONE_SIGHAND)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_socket, -1)), SIGSYS);
	assert_int_equal(status_after(CALL(SYS_execve)), SIGSYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_a_running_machine_needs_is_allowed),
		cmocka_unit_test(anything_else_kills_the_whole_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
