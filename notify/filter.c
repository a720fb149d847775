#include "notify/filter.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "notify/allowed_calls.h"

#define FILTER_MAX 65536
#define AS_BINARY_TREE 2
#define SOCKET_TYPE_MASK 0xf

/* The kernel reads only the low half of an int argument, so the high half must not matter here. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define BITS_ARE(index, mask, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, mask, value)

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

static struct filter begin(uint32_t default_action)
{
	struct filter filter = { .context = seccomp_init(default_action) };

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

static void allow(struct filter *filter, const struct call_list *calls)
{
	/* A negative number is libseccomp's way of saying that this architecture has no such call.
	 */
	for (size_t i = 0; i < calls->count; i++)
		if (calls->numbers[i] >= 0)
			add_rule(filter, SCMP_ACT_ALLOW, calls->numbers[i], NULL, 0);
}

int filter_compile_allowed(const struct filter_plan *plan, struct buffer *out, struct error *err)
{
	struct filter filter = begin(SCMP_ACT_ERRNO(ENOSYS));

	note(&filter, seccomp_attr_set(filter.context, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE));
	allow(&filter, &everyday_calls);
	if (plan->nested)
		allow(&filter, &nesting_calls);
	return finish(&filter, out, err);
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

static void add_traps(struct filter *filter, const struct filter_plan *plan)
{
	TRAP(connect);
	TRAP(execve);
	TRAP(execveat);
	if (plan->traps_opens) {
		TRAP(open);
		TRAP(openat);
		TRAP(openat2);
	}
	if (plan->traps_renames) {
		/* The one that the C library's rename() makes, and so git. */
		if (SCMP_SYS(rename) >= 0)
			TRAP(rename);
		else
			TRAP(renameat);
	}
}

int filter_compile_guarded(const struct filter_plan *plan, struct buffer *out, struct error *err)
{
	struct filter storage = begin(SCMP_ACT_ALLOW), *filter = &storage;

	REFUSE(EPERM, ioctl, INT_IS(1, TIOCSTI));
	REFUSE(EPERM, ioctl, INT_IS(1, TIOCLINUX));
	guard_families(filter);
	if (!plan->landlock_guards_sockets)
		guard_unix_sockets(filter, plan->traps_calls);
	if (!plan->nested) {
		REFUSE(EPERM, clone, BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER));
		REFUSE(EPERM, unshare, BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER));
	}
	if (plan->traps_calls)
		add_traps(filter, plan);
	return finish(filter, out, err);
}
