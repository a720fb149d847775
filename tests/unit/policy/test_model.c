/* Seeded policies, decided both by the index and by trying each rule as a regular expression. */
#include <regex.h>

#include "tests/unit/policy/fixture.h"

#define POLICIES 300
#define RULES 12
#define QUESTIONS 100
#define PICK(array) ((array)[pick(ARRAY_SIZE(array))])

/* A piece of a rule beside the expression that it should mean. */
struct piece {
	const char *rule, *expression;
};

static const struct piece methods[] = {
	{ "", "[A-Z]+ " },
	{ "", "[A-Z]+ " },
	{ "GET ", "GET " },
	{ "PUT,GET ", "(GET|PUT) " },
};
static const struct piece first_labels[] = {
	{ "", "" },
	{ "*.", "([a-z]+\\.)+" },
	{ "a.", "a\\." },
	{ "a*.", "a[a-z]*\\." },
	{ "*b*a.", "[a-z]*b[a-z]*a\\." },
};
static const struct piece last_labels[] = {
	{ "a.x", "a\\.x" },	   { "b.x", "b\\.x" }, { "*b.x", "[a-z]*b\\.x" },
	{ "ab.*", "ab\\.[a-z]+" }, { "x", "x" },
};
static const struct piece subnets[] = {
	{ "192.0.2.0/24", "192\\.0\\.2\\.[0-9]+" },
	{ "192.0.2.0/29", "192\\.0\\.2\\.[0-7]" },
	{ "192.0.2.4/31", "192\\.0\\.2\\.[45]" },
	{ "192.0.2.9/32", "192\\.0\\.2\\.9" },
	{ "0.0.0.0/0", "[0-9.]+" },
	{ "[2001:db8::]/126", "\\[2001:db8::[1-3]]" },
};
static const struct piece ports[] = {
	{ "", NULL },	     { "", NULL }, { ":22", ":22" }, { ":80-443", ":(80|100|443)" },
	{ ":*", ":[0-9]+" },
};
static const struct piece paths[] = {
	{ "", "/.*" },		 { "", "/.*" },		 { "/a", "/a" },
	{ "/a/**", "/a(/.*)?" }, { "/*/b", "/[^/]*/b" }, { "/**b", "/.*b" },
};

struct model_rule {
	bool deny;
	regex_t expression;
};

static size_t pick(size_t count)
{
	static uint64_t seed = 1;

	seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (seed >> 33) % count;
}

static void invent_rule(struct model_rule *rule, struct buffer *flags)
{
	struct piece method = PICK(methods), port = PICK(ports), path = PICK(paths);
	struct piece first = PICK(first_labels), last = PICK(last_labels);
	scoped_free char *expression = NULL;

	if (pick(4) == 0) {
		first = first_labels[0];
		last = PICK(subnets);
	}
	rule->deny = pick(4) == 0;
	if (!port.expression)
		port.expression = rule->deny ? ":[0-9]+" : ":(80|443)";
	buffer_format(flags, "%s|%s%s%s%s%s|", rule->deny ? "--deny" : "--allow", method.rule,
		      first.rule, last.rule, port.rule, path.rule);
	expression = xformat("^%s%s%s%s%s$", method.expression, first.expression, last.expression,
			     port.expression, path.expression);
	assert_int_equal(regcomp(&rule->expression, expression, REG_EXTENDED | REG_NOSUB), 0);
}

static char *invent_question(void)
{
	static const char *const verbs[] = { "GET", "PUT", "POST" };
	static const char *const starts[] = { "", "a.", "ab.", "aba.", "b.a." };
	static const char *const ends[] = { "a.x", "b.x", "ab.x", "ab.y", "x" };
	static const char *const addresses[] = { "192.0.2.3", "192.0.2.5",     "192.0.2.9",
						 "192.0.3.1", "[2001:db8::3]", "[2001:db8::4]" };
	static const char *const places[] = {
		"/", "/a", "/ab", "/a/b", "/b/b", "/a/b/a", "/a/a/b"
	};
	static const int numbers[] = { 22, 80, 100, 443, 8443 };
	bool by_address = pick(4) == 0;
	const char *verb = PICK(verbs), *start = by_address ? "" : PICK(starts);
	const char *end = by_address ? PICK(addresses) : PICK(ends), *place = PICK(places);

	return xformat("%s %s%s:%d%s", verb, start, end, PICK(numbers), place);
}

static bool model_allows(const struct model_rule *rules, const char *question)
{
	bool allowed = false;

	for (size_t i = 0; i < RULES; i++) {
		if (regexec(&rules[i].expression, question, 0, NULL, 0) != 0)
			continue;
		if (rules[i].deny)
			return false;
		allowed = true;
	}
	return allowed;
}

/* Returns how many questions were allowed. */
static size_t compare_one_policy(void)
{
	scoped_buffer struct buffer flags = { 0 };
	struct model_rule rules[RULES];
	const struct policy *policy, *reloaded;
	size_t allowed = 0;

	for (size_t i = 0; i < RULES; i++)
		invent_rule(&rules[i], &flags);
	policy = from_flags(buffer_text(&flags));
	reloaded = from_yaml(printed(policy));
	for (size_t i = 0; i < QUESTIONS; i++) {
		scoped_free char *question = invent_question();
		const char *decided = decision(policy, question);

		if ((strcmp(decided, "allowed") == 0) != model_allows(rules, question))
			fail_msg("%s %s: %s", buffer_text(&flags), question, decided);
		assert_string_equal(decision(reloaded, question), decided);
		if (strcmp(decided, "allowed") != 0)
			continue;
		assert_int_equal(judge_name(policy, access_to(question)->host).refusal,
				 REFUSAL_NONE);
		allowed++;
	}
	for (size_t i = 0; i < RULES; i++)
		regfree(&rules[i].expression);
	return allowed;
}

static void the_index_agrees_with_a_naive_model(UNUSED_STATE)
{
	size_t allowed = 0;

	for (size_t i = 0; i < POLICIES; i++)
		allowed += compare_one_policy();
	/* Agreement would say little if nearly all the answers were the same. */
	assert_in_range(allowed, POLICIES * QUESTIONS / 20, POLICIES * QUESTIONS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(the_index_agrees_with_a_naive_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
