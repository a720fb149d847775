#include "tests/unit/policy/fixture.h"

static void hosts_have_one_spelling(UNUSED_STATE)
{
	static const char *const cases[][2] = {
		{ "Example.COM.", "example.com" },
		{ "_dmarc.a-b.test", "_dmarc.a-b.test" },
		{ "1.example", "1.example" },
		{ "0xg", "0xg" },
		{ "198.51.100.7", "198.51.100.7" },
		{ "[2001:DB8:0::1]", "2001:db8::1" },
		{ "::ffff:198.51.100.7", "198.51.100.7" },
	};
	struct host host;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(host_parse(slice_of(cases[i][0]), &host));
		assert_string_equal(host.text, cases[i][1]);
	}
}

static void odd_hosts_are_refused(UNUSED_STATE)
{
	static const char *const cases[] = {
		"",	      ".",     "a..b",	       ".a",	 "a..",
		"a b",	      "a\r",   "a\n",	       "a%2eb",	 "a@b",
		"a/b",	      "*.a",   "b\xc3\xbc.a",  "0x7f.1", "2130706433",
		"0177.0.0.1", "1.2.3", "1.2.3.4.",     "a.0X1F", "[a]",
		"[1.2.3.4]",  "[::1",  "fe80::1%eth0",
	};
	struct host host;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (host_parse(slice_of(cases[i]), &host))
			fail_msg("%s was accepted", cases[i]);
	assert_false(host_parse(SLICE("ok.test\0.no.test"), &host));
}

static void names_and_labels_have_a_longest(UNUSED_STATE)
{
	char name[HOST_TEXT_MAX];
	struct host host;

	memset(name, 'a', sizeof(name));
	assert_true(host_parse((struct slice){ name, 63 }, &host));
	assert_false(host_parse((struct slice){ name, 64 }, &host));
	name[63] = name[127] = name[191] = '.';
	assert_true(host_parse((struct slice){ name, 253 }, &host));
	assert_false(host_parse((struct slice){ name, 254 }, &host));
}

static void an_authority_may_have_a_port(UNUSED_STATE)
{
	static const char *const bad[] = { "a:",    "a:0", "a:65536",	  "a:+1",
					   "a:1:2", ":1",  "2001:db8::1", "[::1]x:1" };
	struct host host;
	uint16_t port = 7;

	assert_true(host_parse_authority(SLICE("[2001:db8::1]"), &host, &port));
	assert_int_equal(port, 7);
	assert_true(host_parse_authority(SLICE("[2001:db8::1]:8443"), &host, &port));
	assert_int_equal(port, 8443);
	assert_true(host_parse_authority(SLICE("OK.test.:65535"), &host, &port));
	assert_string_equal(host.text, "ok.test");
	assert_int_equal(port, 65535);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(host_parse_authority(slice_of(bad[i]), &host, &port));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(hosts_have_one_spelling),
		POLICY_TEST(odd_hosts_are_refused),
		POLICY_TEST(names_and_labels_have_a_longest),
		POLICY_TEST(an_authority_may_have_a_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
