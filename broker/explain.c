/* exeat explain: decides as the gate would, without touching the network. */
#include "broker/commands.h"
#include "broker/options.h"
#include "lib/base/io.h"
#include "lib/base/report.h"
#include "lib/policy/judge.h"
#include "lib/policy/target.h"

#define EXIT_DENIED 1

static int set_effective(void *effective, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	*(bool *)effective = true;
	return 0;
}

static const struct option_spec explain_options[] = {
	{ "effective", 0, NULL, "print the merged policy instead", set_effective },
};

static const struct command_spec explain_command = {
	.name = "explain",
	.usage = "Usage: exeat explain [POLICY] [METHOD] TARGET\n"
		 "       exeat explain [POLICY] --effective\n"
		 "\n"
		 "Says whether the policy allows TARGET, and why. Nothing is resolved or dialled.\n"
		 "TARGET is a name or an address with an optional :PORT (default 443), or a URL.\n"
		 "Exits with 0 if it is allowed, 1 if it is denied, and 2 on an error.\n",
	.options = explain_options,
	.option_count = ARRAY_SIZE(explain_options),
};

static void describe_denial(const struct verdict *verdict, const struct access *access,
			    const struct address *address, struct buffer *out)
{
	scoped_buffer struct buffer detail = { 0 };
	scoped_buffer struct buffer remedy = { 0 };

	verdict_explain(verdict, access, address, &detail, &remedy);
	buffer_format(out, "  reason:  %s (%s)\n  remedy:  %s\n", buffer_text(&detail),
		      refusal_name(verdict->refusal), buffer_text(&remedy));
}

static void describe_grant(const struct policy *policy, const struct verdict *verdict,
			   const struct access *access, struct buffer *out)
{
	static const char *const carriages[] = {
		[CARRY_TCP] = "relayed, any protocol",
		[CARRY_TLS] = "relayed, TLS only",
		[CARRY_REQUESTS] = "inspected, each HTTP request is judged",
	};
	bool lent = false;

	buffer_format(out,
		      "  rule:    %s (%s)\n  traffic: %s\n  secrets:", rule_text(verdict->rule),
		      rule_origin(verdict->rule), carriages[verdict->carriage]);
	for (size_t i = 0; i < policy->secrets.count; i++) {
		const struct secret_policy *secret = &policy->secrets.items[i];

		if (access->method.len ? judge_secret(secret, access)
				       : judge_secret_connection(secret, access)) {
			buffer_format(out, "%s %s", lent ? "," : "", secret->name);
			lent = true;
		}
	}
	buffer_add_text(out, lent ? "\n" : " none\n");
}

static int describe_decision(const struct policy *policy, const struct access *access,
			     struct buffer *out)
{
	struct verdict verdict = access->method.len ? judge_request(policy, access)
						    : judge_connection(policy, access);
	const struct address *address = NULL;

	if (!verdict.refusal && access->host->is_address) {
		struct verdict guard = judge_address(policy, access, &access->host->address, false);

		address = &access->host->address;
		if (guard.refusal)
			verdict = guard;
	}
	buffer_add_text(out, verdict.refusal ? "denied: " : "allowed: ");
	target_print(access, out);
	buffer_add_byte(out, '\n');
	if (verdict.refusal) {
		describe_denial(&verdict, access, address, out);
		return EXIT_DENIED;
	}
	describe_grant(policy, &verdict, access, out);
	return EXIT_SUCCESS;
}

/* Returns the exit status, or -1. */
static int explain(int argc, char **argv, struct policy *policy, struct buffer *out,
		   struct error *err)
{
	scoped_strings struct strings operands = { 0 };
	scoped_target struct target target = { 0 };
	bool effective = false;
	enum options_result result =
		options_parse(&explain_command, argc, argv, &effective, policy, &operands, err);

	if (result != OPTIONS_PARSED)
		return result == OPTIONS_HELP_SHOWN ? EXIT_SUCCESS : -1;
	strings_each(warning, &policy->warnings)
		report("warning: %s", *warning);
	if (effective && operands.count == 0) {
		policy_print(policy, out);
		return EXIT_SUCCESS;
	}
	if (effective || operands.count == 0 || operands.count > 2)
		return error_set(err, "explain takes either [METHOD] TARGET or --effective; see "
				      "exeat explain --help");
	if (target_parse(operands.count == 2 ? operands.items[0] : NULL,
			 operands.items[operands.count - 1], &target, err) < 0)
		return -1;
	return describe_decision(policy, &target.access, out);
}

int command_explain(int argc, char **argv)
{
	scoped_buffer struct buffer out = { 0 };
	struct policy *policy = policy_new();
	struct error err;
	int status = explain(argc, argv, policy, &out, &err);

	policy_free(policy);
	if (status >= 0 && write_all(STDOUT_FILENO, buffer_slice(&out).at, out.len) < 0)
		status = error_errno(&err, "cannot print the answer");
	if (status >= 0)
		return status;
	report("%s", err.text);
	return EXIT_USAGE;
}
