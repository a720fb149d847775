/*
 * Assembling a seccomp filter at launch. libseccomp compiles those that are fixed at build time,
 * but when an allocation fails it can crash, loop, or report success for a different filter.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define BPF_CONDITIONS_MAX 4

/* On one half of an argument. The low half is all that the kernel reads of an int. */
struct bpf_condition {
	enum {
		BPF_UNUSED,
		BPF_IS,
		BPF_IS_NOT,
		BPF_IS_ABOVE
	} test;
	unsigned int argument;
	uint32_t mask, value;
	bool high;
};

struct bpf_rule {
	int call; /* negative if this architecture has none */
	uint32_t action;
	struct bpf_condition conditions[BPF_CONDITIONS_MAX];
};

/*
 * The first rule whose conditions all hold decides, and with none the call is allowed. Another
 * architecture's calls fail with ENOSYS.
 */
MUST_CHECK int bpf_assemble(const struct bpf_rule *rules, size_t count, struct buffer *out,
			    struct error *err);
