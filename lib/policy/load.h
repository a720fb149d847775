/* Reading a policy file or a preset, and those that it includes. */
#pragma once

#include <sys/types.h>

#include "lib/policy/keys.h"

struct policy_file {
	const struct policy_file *includer;
	struct slice directory; /* absolute */
	dev_t device;
	ino_t inode;
};

/* Merges in the policy that --policy or `include` names. */
text_reader load_policy;

/* Merges in what policy_print() gave, which names no other file. */
MUST_CHECK int load_text(struct policy *policy, const char *name, struct slice text,
			 struct error *err);
