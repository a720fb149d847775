#include "proxy/confine.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/landlock.h"
#include "lib/base/privilege.h"

#ifdef EXEAT_SANITIZED
#include <sanitizer/lsan_interface.h>
#endif

/* The sanitizers read /proc, trace the process and run a symbolizer. */
#ifdef EXEAT_SANITIZED
#define CONFINED false
#else
#define CONFINED true
#endif

static const int plain_calls[] = {
	SCMP_SYS(accept4),	  SCMP_SYS(brk),	  SCMP_SYS(clock_gettime),
	SCMP_SYS(close),	  SCMP_SYS(connect),	  SCMP_SYS(epoll_ctl),
	SCMP_SYS(epoll_pwait),	  SCMP_SYS(epoll_pwait2), SCMP_SYS(epoll_wait),
	SCMP_SYS(exit),		  SCMP_SYS(exit_group),	  SCMP_SYS(futex),
	SCMP_SYS(getpeername),	  SCMP_SYS(getpid),	  SCMP_SYS(getrandom),
	SCMP_SYS(getsockname),	  SCMP_SYS(getsockopt),	  SCMP_SYS(gettid),
	SCMP_SYS(gettimeofday),	  SCMP_SYS(madvise),	  SCMP_SYS(mlock2),
	SCMP_SYS(mremap),	  SCMP_SYS(munmap),	  SCMP_SYS(pipe2),
	SCMP_SYS(poll),		  SCMP_SYS(ppoll),	  SCMP_SYS(read),
	SCMP_SYS(recvfrom),	  SCMP_SYS(recvmsg),	  SCMP_SYS(restart_syscall),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(sendmsg),
	SCMP_SYS(sendto),	  SCMP_SYS(setsockopt),	  SCMP_SYS(shutdown),
	SCMP_SYS(splice),	  SCMP_SYS(time),	  SCMP_SYS(write),
	SCMP_SYS(writev),
};

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

static int add_rules(scmp_filter_ctx filter)
{
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(plain_calls); i++)
		result |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	result |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET, 0));
	result |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0));
	result |= allow_if(filter, SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	result |= allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_SETPIPE_SZ, 0));
	result |= allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, TCGETS, 0));
	result |=
		allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0));
	return result;
}

/* A refused call fails rather than kills: libraries try files that they can do without. */
static int load_filter(struct error *err)
{
	scmp_filter_ctx filter =
		xcheck(seccomp_init(CONFINED ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_ALLOW));
	int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);

	if (result == 0 && CONFINED)
		result = add_rules(filter);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_errno(err, "cannot load its seccomp filter") : 0;
}

/* A second wall: the filter alone already leaves no way to open a file. */
static int give_up_files(struct error *err)
{
	int abi = CONFINED ? landlock_abi() : 0;
	scoped_fd int ruleset = -1;

	if (abi == 0)
		return 0;
	ruleset = landlock_begin(abi, landlock_file_rights(abi),
				 LANDLOCK_SCOPED_ABSTRACT_SOCKETS | LANDLOCK_SCOPED_SIGNALS);
	if (ruleset < 0 || landlock_enforce(ruleset) < 0)
		return error_errno(err, "cannot confine itself with Landlock");
	return 0;
}

int confine_gate(struct error *err)
{
	if (privilege_forbid_tracing(err) < 0 || privilege_drop(err) < 0 || give_up_files(err) < 0)
		return -1;
	return load_filter(err);
}

void confine_exit(void)
{
#ifdef EXEAT_SANITIZED
	__lsan_do_leak_check();
#endif
	_exit(0);
}
