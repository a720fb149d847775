#include "lib/base/alloc.h"
#include "lib/base/random.h"
#include "lib/policy/rule_list.h"
#include "lib/policy/secrets/secret_hosts.h"
#include "lib/policy/sections.h"
#include "lib/policy/values.h"

const char *const credential_headers[] = {
	"authorization",
	"x-api-key",
	"api-key",
	"apikey",
	"x-goog-api-key",
	"private-token",
	"job-token",
	"x-auth-token",
	"x-auth-key",
	"x-access-token",
	"x-api-token",
	"x-vault-token",
	"x-consul-token",
	"x-nomad-token",
	"x-nuget-apikey",
	"x-jfrog-art-api",
	"circle-token",
	"dd-api-key",
	"dd-application-key",
	"ocp-apim-subscription-key",
	NULL,
};

/* These steer or frame a message, or end at the next hop, so they must stay as they were judged. */
static const char *const structural_headers[] = {
	"host",
	"content-length",
	"transfer-encoding",
	"connection",
	"keep-alive",
	"upgrade",
	"te",
	"trailer",
	"expect",
	"http2-settings",
	"proxy-connection",
	"proxy-authorization",
	"proxy-authenticate",
};

static void set_source(struct secret_policy *secret, enum source_kind kind, char *location)
{
	free(secret->from.location);
	secret->from.kind = kind;
	secret->from.location = location;
}

static void print_source(struct printer *printer, const struct secret_policy *secret,
			 enum source_kind kind)
{
	if (secret->from.kind == kind)
		print_text(printer, secret->from.location);
}

static int read_from_env(struct reader *reader, const char *text, void *secret)
{
	if (value_variable(reader, slice_of(text)) < 0)
		return -1;
	set_source(secret, SOURCE_ENV, xstrdup(text));
	return 0;
}

static void print_from_env(struct printer *printer, const void *secret)
{
	print_source(printer, secret, SOURCE_ENV);
}

static int read_from_file(struct reader *reader, const char *text, void *secret)
{
	char *path = value_absolute_path(reader, slice_of(text));

	if (!path)
		return -1;
	set_source(secret, SOURCE_FILE, path);
	return 0;
}

static void print_from_file(struct printer *printer, const void *secret)
{
	print_source(printer, secret, SOURCE_FILE);
}

static const struct key source_keys[] = {
	{ "env", .text = read_from_env, .print = print_from_env },
	{ "file", .text = read_from_file, .print = print_from_file },
	{ 0 },
};

static int read_from(struct reader *reader, const struct node *node, void *secret)
{
	if (node->kind != NODE_MAP || !node->first || node->first->next)
		return error_set(reader->err, "a secret has exactly one source; "
					      "write from: {env: NAME} or from: {file: PATH}");
	return read_keys(reader, node, source_keys, secret);
}

static void print_from(struct printer *printer, const void *secret)
{
	print_keys(printer, source_keys, secret);
}

static int read_hosts(struct reader *reader, const struct node *node, void *subject)
{
	struct secret_policy *secret = subject;

	return rule_list_read(reader, node,
			      (struct rule_list){ secret->hosts, ROLE_SECRET, false });
}

static void print_hosts(struct printer *printer, const void *secret)
{
	rule_list_print(printer, ((const struct secret_policy *)secret)->hosts);
}

static int read_header(struct reader *reader, const char *text, void *subject)
{
	scoped_free char *name = xstrdup(text);
	struct secret_policy *secret = subject;

	if (!*name || name[strspn(name, ALPHABET_ALPHANUMERIC "!#$%&'+-.^_`|~")])
		return error_set(reader->err, "that is not the name of a header; "
					      "write the name alone, like Authorization");
	for (char *c = name; *c; c++)
		*c = ascii_lower(*c);
	for (size_t i = 0; i < ARRAY_SIZE(structural_headers); i++)
		if (strcmp(name, structural_headers[i]) == 0)
			return error_set(
				reader->err,
				"%s routes or frames a request, so it cannot carry a secret; "
				"name the header that holds the credential",
				text);
	strings_add_once(&secret->headers, name);
	return value_count_entry(reader);
}

static int read_headers(struct reader *reader, const struct node *node, void *secret)
{
	if (node->kind == NODE_LIST && !node->first)
		return error_set(reader->err, "with no headers the secret is never sent; "
					      "name one, or remove the key to get the usual ones");
	return read_text_list(reader, node, read_header, secret);
}

static void print_headers(struct printer *printer, const void *secret)
{
	print_items(printer, &((const struct secret_policy *)secret)->headers);
}

static const struct key secret_keys[] = {
	{ "from", .node = read_from, .print = print_from },
	{ "hosts", .node = read_hosts, .print = print_hosts },
	{ "headers", .node = read_headers, .print = print_headers },
	{ 0 },
};

/* Returns the secret of that name, a new one, or NULL after an error. */
static struct secret_policy *find_or_add(struct reader *reader, struct policy *policy,
					 struct slice name)
{
	struct secret_policy *secret;

	if (value_variable(reader, name) < 0)
		return NULL;
	for (size_t i = 0; i < policy->secrets.count; i++)
		if (slice_equal(slice_of(policy->secrets.items[i].name), name))
			return &policy->secrets.items[i];
	if (policy->secrets.count == POLICY_SECRETS_MAX) {
		error_set(reader->err, "the policy has over %d secrets; remove some",
			  POLICY_SECRETS_MAX);
		return NULL;
	}
	policy->secrets.items =
		xgrow(policy->secrets.items, policy->secrets.count, sizeof(*secret));
	secret = &policy->secrets.items[policy->secrets.count++];
	secret->name = slice_dup(name);
	secret->hosts = rule_set_new();
	secret->origin =
		reader->file ? xformat("%s:%u:%u", reader->name, reader->at.line, reader->at.column)
			     : xstrdup(reader->name);
	return secret;
}

static int read_secret(struct reader *reader, const struct node *key, void *policy)
{
	struct secret_policy *secret = find_or_add(reader, policy, slice_of(key->text));

	return secret ? read_keys(reader, key->value, secret_keys, secret) : -1;
}

int secrets_read(struct reader *reader, const struct node *node, void *policy)
{
	return read_map(reader, node, read_secret, policy);
}

void secrets_print(struct printer *printer, const void *subject)
{
	const struct policy *policy = subject;

	for (size_t i = 0; i < policy->secrets.count; i++) {
		print_enter(printer, policy->secrets.items[i].name);
		print_keys(printer, secret_keys, &policy->secrets.items[i]);
		print_leave(printer);
	}
}

/* Commas part methods as well as hosts, so a rule with methods has the flag to itself. */
static bool has_methods(struct slice hosts)
{
	struct slice piece;

	while (hosts.len) {
		slice_cut(&hosts, ',', &piece);
		if (slice_find(slice_trim(piece), SLICE(" ")))
			return true;
	}
	return false;
}

int secrets_add_flag(struct reader *reader, const char *text, void *policy)
{
	struct slice hosts = slice_of(text), name, host;
	struct secret_policy *secret;
	struct rule_list list;

	/* The text is repeated only if it cannot be a credential, pasted by mistake. */
	if (!slice_cut(&hosts, '@', &name))
		return error_set(reader->err,
				 "the secret has no host; write %s@HOST, "
				 "naming the variable that holds it",
				 text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] ? "NAME" : text);
	secret = find_or_add(reader, policy, name);
	if (!secret)
		return -1;
	set_source(secret, SOURCE_ENV, slice_dup(name));
	list = (struct rule_list){ secret->hosts, ROLE_SECRET, .grants_itself = true };
	if (has_methods(hosts))
		return rule_list_add(reader, hosts.at, list);
	for (bool more = true; more;) {
		scoped_free char *rule = NULL;

		more = slice_cut(&hosts, ',', &host);
		rule = slice_dup(host);
		if (rule_list_add(reader, rule, list) < 0)
			return -1;
	}
	return 0;
}

static int check_secret(const struct secret_policy *secret, const struct env_policy *env,
			struct error *err)
{
	if (!secret->from.location)
		return error_set(err, "the secret %s has no source; add from: {env: %s}",
				 secret->name, secret->name);
	if (secret->hosts->count == 0)
		return error_set(err, "the secret %s has no hosts; add hosts: [HOST]",
				 secret->name);
	if (strings_contain(&env->pass, secret->name) || env_sets(env, secret->name))
		return error_set(err,
				 "%s is a secret, so inside it holds a placeholder; "
				 "remove it from env and --env",
				 secret->name);
	if (secret->from.kind == SOURCE_ENV && strings_contain(&env->pass, secret->from.location))
		return error_set(
			err,
			"passing %s would reveal the secret %s; remove it from env.pass and --env",
			secret->from.location, secret->name);
	return 0;
}

int secrets_finish(struct policy *policy, struct error *err)
{
	for (size_t i = 0; i < policy->secrets.count; i++) {
		struct secret_policy *secret = &policy->secrets.items[i];

		if (check_secret(secret, &policy->env, err) < 0)
			return error_prefix(err, "%s", secret->origin);
		if (secret->headers.count == 0)
			for (const char *const *name = credential_headers; *name; name++)
				strings_add(&secret->headers, *name);
	}
	return secret_hosts_settle(policy, err);
}

void secrets_free(struct policy *policy)
{
	for (size_t i = 0; i < policy->secrets.count; i++) {
		struct secret_policy *secret = &policy->secrets.items[i];

		free(secret->name);
		free(secret->from.location);
		rule_set_free(secret->hosts);
		strings_free(&secret->headers);
		free(secret->origin);
	}
	free(policy->secrets.items);
}
