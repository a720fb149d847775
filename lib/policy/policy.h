/* A policy, merged from files and flags. It does not change after policy_finish(). */
#pragma once

#include "lib/base/address.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/strings.h"

#define POLICY_SECRETS_MAX 64
#define POLICY_FILES_MAX 256 /* a file counts each time that it is included */
#define POLICY_RULE_MEMORY_MAX ((size_t)128 << 20)
#define POLICY_ENTRIES_MAX 4096 /* in all the lists that are not rules, together */

struct rule;
struct rule_set;

struct network_policy {
	struct rule_set *allow, *deny;
	struct subnet *private_subnets;
	size_t private_count;
	bool inspect_all;
	struct strings ca_files;  /* upstream.ca, absolute */
	struct subnet dns_pool;	  /* where synthetic addresses come from */
	uint64_t idle_timeout_ms; /* for a connection on which nothing moves */
};

enum source_kind {
	SOURCE_ENV,
	SOURCE_FILE,
};

struct secret_source {
	enum source_kind kind;
	char *location; /* a variable's name, or an absolute path */
};

struct secret_policy {
	char *name; /* the variable that holds the placeholder inside */
	struct secret_source from;
	struct rule_set *hosts;
	struct strings headers; /* lower case; the defaults are filled in */
	char *origin;		/* where it was first named: FILE:LINE:COLUMN, or a flag */
};

/* Paths are absolute (with ~ expanded) or relative to the workspace. They need not exist. */
struct file_grant {
	char *source;
	char *destination; /* NULL: at its own path */
	bool writable;
};

struct files_policy {
	struct file_grant *grants;
	size_t grant_count;
	struct strings hide;
};

struct env_policy {
	struct strings pass; /* names */
	struct strings set;  /* NAME=VALUE, each name once */
};

/* What loading has counted towards the ceilings. */
struct policy_usage {
	size_t text, files, rule_memory, entries;
};

struct policy {
	struct network_policy network;
	struct secret_policy *secrets;
	size_t secret_count;
	struct files_policy files;
	struct env_policy env;
	struct strings sources;	 /* every file that was read, absolute, links not resolved */
	struct strings warnings; /* for the command to print */
	struct strings notes;	 /* worth saying when asked to check, but not at each launch */
	struct policy_usage used;
};

enum policy_flag {
	FLAG_POLICY,
	FLAG_ALLOW,
	FLAG_DENY,
	FLAG_SECRET,
	FLAG_READ,
	FLAG_WRITE,
	FLAG_ENV,
	FLAG_INSPECT,
};

/* An empty policy, which denies everything. */
struct policy *policy_new(void);
void policy_free(struct policy *policy);

/* Merges in one command-line flag. `value` is NULL for a flag that takes none. */
MUST_CHECK int policy_add_flag(struct policy *policy, enum policy_flag flag, const char *value,
			       struct error *err);

/* Checks the whole, and makes it ready for judging. */
MUST_CHECK int policy_finish(struct policy *policy, struct error *err);

/* Adds the merged policy as YAML which, loaded again, means the same. */
void policy_print(const struct policy *policy, struct buffer *out);
