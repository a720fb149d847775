/* Prints the gate's system call filter as C. Compiling it at each launch would take too long. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/base/allowlist_source.h"
#include "lib/base/scope.h"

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
	int result = !allowlist_add(filter, plain_calls, ARRAY_SIZE(plain_calls));

	result |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET, 0));
	result |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0));
	result |= allow_if(filter, SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	result |= allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_SETPIPE_SZ, 0));
	result |= allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, TCGETS, 0));
	return result;
}

/* A refused call fails rather than kills: libraries try files that they can do without. */
int main(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool printed;

	puts("#include \"proxy/confine.h\"");
	printed = filter && add_rules(filter) == 0 && allowlist_print(filter, "gate") &&
		  fflush(stdout) == 0;
	seccomp_release(filter);
	if (printed)
		return EXIT_SUCCESS;
	(void)fputs("cannot compile the gate's filter with libseccomp\n", stderr);
	return EXIT_FAILURE;
}
