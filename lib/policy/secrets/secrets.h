/* A policy's secrets. */
#pragma once

#include "lib/base/strings.h"

#define POLICY_SECRETS_MAX 64

enum source_kind {
	SOURCE_ENV,
	SOURCE_FILE,
};

struct secret_source {
	enum source_kind kind;
	char *location; /* a variable's name, or an absolute path */
};

/* For clients that send no credential. */
struct secret_injection {
	char *header;	  /* NULL if nothing is injected */
	char *prefix;	  /* what goes before the value, such as "Bearer "; or NULL */
	char *basic_user; /* if set, the value goes as this user's password, in Basic */
};

struct secret_policy {
	char *name; /* the variable that holds the placeholder inside */
	struct secret_source from;
	struct rule_set *hosts;
	struct strings headers; /* lower case; the defaults are filled in */
	struct strings query;	/* the parameters in which the placeholder is swapped */
	bool in_path;
	struct secret_injection inject;
	/*
	 * Requests are signed with it (SigV4). The placeholder is then an access key id, and the
	 * value is the key id, the secret key and the session token (or nothing), a line each.
	 */
	bool signs_aws;
	bool allows_other_credentials;
	uint64_t expires_ms, max_uses; /* from the launch; 0 for no limit */
	char *origin;		       /* where it was first named: FILE:LINE:COLUMN, or a flag */
};

struct secrets_policy {
	struct secret_policy *items;
	size_t count;
};

/* The headers that credentials usually travel in, in lower case. Ends with NULL. */
extern const char *const credential_headers[];
