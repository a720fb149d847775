#include "notify/filter.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "notify/allowlist/allowlist.h"

#define FILTER_MAX 65536
#define CALL_FCHMODAT2 452
#define CREATES (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define SOCKET_TYPE_MASK 0xf

/* The kernel reads only the low half of an int argument, so the high half must not matter here. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define BITS_ARE(index, mask, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, mask, value)

#define SETS_SETUID(index) BITS_ARE(index, S_ISUID, S_ISUID)

#define REFUSE(error, call, ...) \
	add_rule(filter, SCMP_ACT_ERRNO(error), SCMP_SYS(call), \
		 (struct scmp_arg_cmp[]){ __VA_ARGS__ }, \
		 ARRAY_SIZE(((struct scmp_arg_cmp[]){ __VA_ARGS__ })))
#define TRAP(call) add_rule(filter, SCMP_ACT_NOTIFY, SCMP_SYS(call), NULL, 0)

struct filter {
	scmp_filter_ctx context;
	int result; /* the first failure, as a negative errno */
};

static void note(struct filter *filter, int result)
{
	filter->result = filter->result ? filter->result : result;
}

static void add_rule(struct filter *filter, uint32_t action, int call,
		     const struct scmp_arg_cmp *conditions, size_t count)
{
	note(filter, seccomp_rule_add_array(filter->context, action, call, (unsigned int)count,
					    conditions));
}

static struct filter begin(void)
{
	struct filter filter = { .context = seccomp_init(SCMP_ACT_ALLOW) };

	/* libseccomp asks the kernel what it supports, and this is how it says "nothing". */
	filter.result = filter.context ? 0 : -ENOSYS;
	note(&filter,
	     seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
	return filter;
}

static int finish(struct filter *filter, struct buffer *out, struct error *err)
{
	scoped_fd int file = memfd_create("filter", MFD_CLOEXEC);

	note(filter, file < 0 ? -errno : seccomp_export_bpf(filter->context, file));
	seccomp_release(filter->context);
	errno = -filter->result;
	if (filter->result < 0 || lseek(file, 0, SEEK_SET) < 0 ||
	    read_all(file, FILTER_MAX, out) < 0)
		return error_errno(err, "cannot compile the workload's seccomp filter");
	return 0;
}

struct slice filter_allowed(const struct filter_plan *plan)
{
	return plan->nested ? nesting_allowlist : everyday_allowlist;
}

/* Some families, such as vsock, pay no heed to network namespaces. */
static void guard_families(struct filter *filter)
{
	for (unsigned int family = 0; family < AF_NETLINK; family++) {
		if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
			REFUSE(EAFNOSUPPORT, socket, SCMP_A0(SCMP_CMP_EQ, family));
	}
	REFUSE(EAFNOSUPPORT, socket, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
	REFUSE(EAFNOSUPPORT, socketpair, SCMP_A0(SCMP_CMP_NE, AF_UNIX));
	REFUSE(EPROTONOSUPPORT, socket, SCMP_A2(SCMP_CMP_GT, IPPROTO_ICMPV6));
	REFUSE(EPROTONOSUPPORT, socket, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
	       SCMP_A2(SCMP_CMP_EQ, NETLINK_NETFILTER));
}

/* A datagram can be sent to any socket in view without connect, and SOCK_RAW means the same. */
static void guard_unix_sockets(struct filter *filter, bool connect_is_brokered)
{
	static const unsigned int datagram_types[] = { SOCK_DGRAM, SOCK_RAW };
	struct scmp_arg_cmp is_unix = SCMP_A0(SCMP_CMP_EQ, AF_UNIX);

	if (!connect_is_brokered)
		REFUSE(EACCES, socket, is_unix);
	for (size_t i = 0; i < ARRAY_SIZE(datagram_types); i++) {
		REFUSE(EACCES, socketpair, BITS_ARE(1, SOCKET_TYPE_MASK, datagram_types[i]));
		if (connect_is_brokered)
			REFUSE(EACCES, socket, is_unix,
			       BITS_ARE(1, SOCKET_TYPE_MASK, datagram_types[i]));
	}
}

/* Not a plain TRAP, which would override the refusals of guard_setuid(). */
static void trap_opens(struct filter *filter, int call, unsigned int flags)
{
	add_rule(filter, SCMP_ACT_NOTIFY, call, &BITS_ARE(flags, CREATES, 0), 1);
	add_rule(filter, SCMP_ACT_NOTIFY, call, &BITS_ARE(flags + 1, S_ISUID, 0), 1);
}

/* nosuid holds only inside. On the host, such a file would make root of whoever can run it. */
static void guard_setuid(struct filter *filter, bool plays_root)
{
	const uint32_t answer = plays_root ? 0 : EPERM;
	static const unsigned int creations[] = { O_CREAT, O_TMPFILE & ~O_DIRECTORY };

	REFUSE(answer, chmod, SETS_SETUID(1));
	REFUSE(answer, fchmod, SETS_SETUID(1));
	REFUSE(answer, fchmodat, SETS_SETUID(2));
	add_rule(filter, SCMP_ACT_ERRNO(answer), CALL_FCHMODAT2, &SETS_SETUID(2), 1);
	REFUSE(EPERM, creat, SETS_SETUID(1));
	REFUSE(EPERM, mknod, SETS_SETUID(1));
	REFUSE(EPERM, mknodat, SETS_SETUID(2));
	for (size_t i = 0; i < ARRAY_SIZE(creations); i++) {
		REFUSE(EPERM, open, BITS_ARE(1, creations[i], creations[i]), SETS_SETUID(2));
		REFUSE(EPERM, openat, BITS_ARE(2, creations[i], creations[i]), SETS_SETUID(3));
	}
	/* Its mode lies in memory. */
	add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), NULL, 0);
}

/* There is nobody to give a file to, and tar and dpkg stop if root is told so. */
static void humour_chown(struct filter *filter)
{
	const int calls[] = { SCMP_SYS(chown), SCMP_SYS(fchown), SCMP_SYS(fchownat),
			      SCMP_SYS(lchown) };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		add_rule(filter, SCMP_ACT_ERRNO(0), calls[i], NULL, 0);
}

static void add_traps(struct filter *filter, const struct filter_plan *plan)
{
	TRAP(connect);
	TRAP(execve);
	TRAP(execveat);
	if (plan->traps_opens) {
		trap_opens(filter, SCMP_SYS(open), 1);
		trap_opens(filter, SCMP_SYS(openat), 2);
		if (!plan->is_root)
			TRAP(openat2);
	}
	if (plan->traps_renames) {
		/* The one that the C library's rename() makes, and so git. */
		if (SCMP_SYS(rename) >= 0 && !plan->serves_files)
			TRAP(rename);
		else
			TRAP(renameat);
	}
}

int filter_compile_guarded(const struct filter_plan *plan, struct buffer *out, struct error *err)
{
	struct filter storage = begin(), *filter = &storage;

	REFUSE(EPERM, ioctl, INT_IS(1, TIOCSTI));
	REFUSE(EPERM, ioctl, INT_IS(1, TIOCLINUX));
	guard_families(filter);
	if (!plan->landlock_guards_sockets)
		guard_unix_sockets(filter, plan->traps_calls);
	if (plan->is_root)
		guard_setuid(filter, plan->plays_root);
	if (plan->plays_root && plan->has_one_id)
		humour_chown(filter);
	if (!plan->nested) {
		REFUSE(EPERM, clone, BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER));
		REFUSE(EPERM, unshare, BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER));
	}
	if (plan->traps_calls)
		add_traps(filter, plan);
	return finish(filter, out, err);
}
