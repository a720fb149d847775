#include "notify/bpf.h"

#include <linux/filter.h>
#include <seccomp.h>

/* Where it is known, the program need not load libseccomp to ask. */
#if defined(__x86_64__) && defined(__LP64__)
#define ARCHITECTURE SCMP_ARCH_X86_64
#elif defined(__AARCH64EL__)
#define ARCHITECTURE SCMP_ARCH_AARCH64
#else
#define ARCHITECTURE seccomp_arch_native()
#endif

#define HIGH_HALF_FIRST (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static void emit(struct buffer *out, struct sock_filter instruction)
{
	buffer_add(out, (struct slice){ (const char *)&instruction, sizeof(instruction) });
}

static void load(struct buffer *out, size_t offset)
{
	emit(out, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

static void decide(struct buffer *out, uint32_t action)
{
	emit(out, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
}

/* Adds `block`, to be run only if what was loaded passes the test. False if it is too long. */
static bool add_guarded(struct buffer *out, struct bpf_condition condition, struct slice block)
{
	size_t skip = block.len / sizeof(struct sock_filter);
	struct sock_filter jump = { .code = BPF_JMP | BPF_K, .k = condition.value };

	jump.code |= condition.test == BPF_IS_ABOVE ? BPF_JGT : BPF_JEQ;
	*(condition.test == BPF_IS_NOT ? &jump.jt : &jump.jf) = (uint8_t)skip;
	emit(out, jump);
	buffer_add(out, block);
	return skip <= UINT8_MAX;
}

static bool add_rule(struct buffer *out, const struct bpf_rule *rule)
{
	scoped_buffer struct buffer rest = { 0 };

	decide(&rest, rule->action);
	for (size_t i = BPF_CONDITIONS_MAX; i-- > 0;) {
		struct bpf_condition condition = rule->conditions[i];
		scoped_buffer struct buffer inner = { 0 };

		if (condition.test == BPF_UNUSED)
			continue;
		buffer_move(&inner, &rest, rest.len);
		load(&rest, offsetof(struct seccomp_data, args) +
				    condition.argument * sizeof(uint64_t) +
				    (condition.high == HIGH_HALF_FIRST ? 0 : sizeof(uint32_t)));
		if (condition.mask != UINT32_MAX)
			emit(&rest, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K,
								 condition.mask));
		if (!add_guarded(&rest, condition, buffer_slice(&inner)))
			return false;
	}
	buffer_add(out, buffer_slice(&rest));
	return true;
}

/* A call's rules are kept together, so that any other call passes them in one jump. */
static bool add_call(struct buffer *out, const struct bpf_rule *rules, size_t count, size_t first)
{
	scoped_buffer struct buffer block = { 0 };
	int call = rules[first].call;

	for (size_t i = 0; i < count; i++) {
		if (rules[i].call != call)
			continue;
		if (i < first)
			return true;
		if (!add_rule(&block, &rules[i]))
			return false;
	}
	decide(&block, SECCOMP_RET_ALLOW);
	return add_guarded(out, (struct bpf_condition){ .test = BPF_IS, .value = (uint32_t)call },
			   buffer_slice(&block));
}

int bpf_assemble(const struct bpf_rule *rules, size_t count, struct buffer *out, struct error *err)
{
	load(out, offsetof(struct seccomp_data, arch));
	emit(out, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0));
	decide(out, SECCOMP_RET_ERRNO | ENOSYS);
	load(out, offsetof(struct seccomp_data, nr));
	for (size_t i = 0; i < count; i++)
		if (rules[i].call >= 0 && !add_call(out, rules, count, i))
			return error_set(err, "system call %d has too many rules for a filter",
					 rules[i].call);
	decide(out, SECCOMP_RET_ALLOW);
	return 0;
}
