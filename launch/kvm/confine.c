#include "launch/kvm/confine.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* The sanitizers read /proc, trace the process and run a symbolizer. */
#ifdef EXEAT_SANITIZED
#define CONFINED false
#else
#define CONFINED true
#endif

int confine_vmm(struct error *err)
{
	struct sock_fprog program = { .len = vmm_allowlist.len / sizeof(struct sock_filter),
				      .filter = (void *)vmm_allowlist.at };

	if (CONFINED && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
			 syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				 SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0))
		return error_errno(err, "cannot load the VMM's seccomp filter");
	return 0;
}
