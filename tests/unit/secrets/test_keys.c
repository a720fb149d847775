/* The policy's keys for secrets and the ssh agent. */
#include "tests/unit/policy/fixture.h"

#define SECRET(keys) "network: {allow: a.test}\nsecrets: {T: {hosts: a.test, " keys "}}"
#define FROM(source) SECRET("from: {" source "}")
#define FROM_ENV(keys) SECRET("from: {env: T}, " keys)
#define VAULT(keys) FROM("vault: {address: 'https://v.test', " keys "}")
#define OAUTH2(url, keys) FROM("oauth2: {token_url: '" url "', client_id: me, " keys "}")
#define APP(keys) \
	FROM("github_app: {app_id: 1, installation_id: 2, private_key: {env: K}, " keys "}")

static void every_key_is_printed_and_loads_again(UNUSED_STATE)
{
	static const struct {
		const char *yaml, *part;
	} cases[] = {
		{ FROM_ENV("ttl: 90s, expires: 2h, max_uses: 5, timeout: 1s"), "max_uses: 5" },
		{ FROM_ENV("query: key, path: true, other_credentials: allow"), "path: true" },
		{ FROM_ENV("inject: bearer"), "prefix: \"Bearer \"" },
		{ FROM_ENV("inject: {basic: git}"), "basic: \"git\"" },
		{ FROM_ENV("inject: {header: X-Key}"), "header: \"x-key\"" },
		{ FROM_ENV("placeholder: {prefix: a_, length: 18, alphabet: '0123456789'}"), "18" },
		{ FROM_ENV("files: [~/a, {path: b, template: \"{{secret}}\\n\", hydrate: yes}]"),
		  "/home/user/a" },
		{ FROM("file: {path: /t.json, field: a.b}"), "field: \"a.b\"" },
		{ FROM("command: [gh, '', gh]"), "- \"\"" },
		{ VAULT("path: a/b, field: [u, p], namespace: n, parameters: {ttl: 1h}"),
		  "VAULT_TOKEN" },
		{ OAUTH2("http://[::1]:80/t",
			 "refresh_token: {file: {path: /t, field: r}}, scopes: a"),
		  "field: \"r\"" },
		{ APP("repositories: r, permissions: {contents: read}"), "https://api.github.com" },
		{ FROM("aws: {region: eu-west-1}"), "AWS_SESSION_TOKEN" },
		{ FROM("aws: {region: cn-north-1, role_arn: r}"),
		  "sts.cn-north-1.amazonaws.com.cn" },
		{ "network: {allow: ['a.test:22', '[2001:db8::1]:2']}\n"
		  "ssh_agent: {hosts: [git@A.test, '[2001:db8::1]:2'], known_hosts: ~/h}",
		  "git@a.test:22" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *once = printed(from_yaml(cases[i].yaml));

		assert_contains(once, cases[i].part);
		assert_string_equal(printed(from_yaml(once)), once);
	}
}

static void a_later_source_replaces_an_earlier_one(UNUSED_STATE)
{
	const struct policy *policy;

	save("aws.yaml", SLICE(FROM("aws: {region: r}")));
	assert_true(from_flags("-p|aws.yaml")->secrets.items[0].signs_aws);
	policy = from_flags("-p|aws.yaml|-s|T@a.test");
	assert_false(policy->secrets.items[0].signs_aws);
	assert_null(strstr(printed(policy), "AWS"));
}

static void mistakes_are_named_and_values_are_not_repeated(UNUSED_STATE)
{
	static const struct {
		const char *yaml, *error;
	} cases[] = {
		{ FROM_ENV("max_uses: 0"), "never sent" },
		{ FROM_ENV("other_credentials: CANARY"), "deny or allow" },
		{ FROM_ENV("query: 'key=CANARY'"), "name of a query parameter" },
		{ FROM_ENV("inject: CANARY"), "write bearer" },
		{ FROM_ENV("inject: {basic: a, header: b}"), "write bearer" },
		{ FROM_ENV("inject: {basic: 'a:CANARY'}"), "cannot hold ':'" },
		{ FROM_ENV("inject: {header: Host}"), "cannot carry a secret" },
		{ FROM_ENV("inject: {header: a, prefix: \"CANARY\\r\\n\"}"), "on one line" },
		{ FROM_ENV("placeholder: {prefix: ab, length: 17}"), "from 18 to 4096" },
		{ FROM_ENV("placeholder: {length: 4097}"), "from 16 to 4096" },
		{ FROM_ENV("placeholder: {alphabet: hex}"), "10 or more characters" },
		{ FROM_ENV("placeholder: {prefix: 'a b'}"), "fit in a header" },
		{ FROM_ENV("files: {path: a, template: CANARY}"), "put {{secret}} in it" },
		{ FROM("command: gh auth token"), "write it as a list" },
		{ FROM("command: []"), "it is empty" },
		{ FROM("file: {field: a}"), "'path' is missing" },
		{ VAULT("path: a, field: b, token: CANARY"), "never written in a policy" },
		{ VAULT("path: a, field: b, token: {command: [CANARY]}"), "{env: NAME}" },
		{ VAULT("path: /v1/a, field: b"), "what follows /v1/" },
		{ VAULT("path: a, feild: b"), "did you mean 'field'" },
		{ OAUTH2("https://a.test", "scopes: a"), "nothing to trade" },
		{ OAUTH2("https://me:CANARY@a.test", ""), "without a user or a password" },
		{ OAUTH2("http://localhost.a.test", ""), "in the clear" },
		{ OAUTH2("https://a.test/a b", ""), "percent-encode" },
		{ OAUTH2("a.test", ""), "not a URL" },
		{ APP("repositories: []"), "it is empty" },
		{ APP("permissions: {}"), "it is empty" },
		{ APP("repositories: acme/site"), "one owner" },
		{ FROM("aws: {region: a/b}"), "expected letters" },
		{ FROM("aws: {region: r, access_key_id: {env: A}}"), "go together" },
		{ FROM("aws: {region: r, session_policy: '{}'}"), "add role_arn" },
		{ SECRET("from: {aws: {region: r}}, inject: bearer"), "never sent" },
		{ "ssh_agent: {known_hosts: h}", "has no hosts" },
		{ "ssh_agent: {hosts: '@a.test'}", "not an ssh destination" },
		{ "network: {allow: a.test}\nssh_agent: {hosts: a.test}", "a.test:22, which the" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *error = yaml_error(cases[i].yaml);

		assert_contains(error, cases[i].error);
		assert_null(strstr(error, "CANARY"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(every_key_is_printed_and_loads_again),
		POLICY_TEST(a_later_source_replaces_an_earlier_one),
		POLICY_TEST(mistakes_are_named_and_values_are_not_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
