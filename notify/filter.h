/* The workload's two seccomp filters. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct filter_plan {
	bool nested, is_root; /* on the host */
	bool plays_root;      /* it installs packages, which must not fail for want of privilege */
	bool has_one_id;
	bool landlock_guards_sockets; /* it, and not the broker, keeps the host's unix sockets away
				       */
	bool traps_calls;	      /* connect and exec */
	bool traps_opens;
};

/* The calls that exist at all; the rest fail with ENOSYS. */
struct slice filter_allowed(const struct filter_plan *plan);

/* Loaded after the other: the arguments that are refused, and the calls that go to the broker. */
MUST_CHECK int filter_compile_guarded(const struct filter_plan *plan, struct buffer *out,
				      struct error *err);
