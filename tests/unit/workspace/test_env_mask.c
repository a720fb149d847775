#include "broker/workspace/env_mask.h"
#include "tests/unit/policy/fixture.h"

#define MASK ENV_PLACEHOLDER

static const struct env_lent nothing;

static void assert_masked(const char *text, const char *expected)
{
	scoped_buffer struct buffer masked = { 0 };
	scoped_buffer struct buffer restored = { 0 };

	assert_int_equal(env_mask(slice_of(text), &nothing, &masked), strcmp(text, expected) != 0);
	assert_string_equal(buffer_text(&masked), expected);
	env_unmask(slice_of(text), buffer_slice(&masked), &nothing, &restored);
	assert_string_equal(buffer_text(&restored), text);
}

static void credentials_become_placeholders_however_they_are_written(UNUSED_STATE)
{
	static const char *const cases[][2] = {
		{ "API_KEY=abc", "API_KEY=" MASK },
		{ "\xef\xbb\xbf"
		  "TOKEN=abc\r\nA=1\r\n",
		  "\xef\xbb\xbf"
		  "TOKEN=" MASK "\r\nA=1\r\n" },
		{ "TOKEN=abc\rA=1\r", "TOKEN=" MASK "\rA=1\r" },
		{ " export db_password = 'a b#c' # mine\n",
		  " export db_password = '" MASK "' # mine\n" },
		{ "SECRET=\"a\\\"b\nc\"\nA=1", "SECRET=\"" MASK "\"\nA=1" },
		{ "SECRET=\"a\"b c\n", "SECRET=" MASK "\n" },
		{ "SECRET=\"never closed\nA=1", "SECRET=" MASK "\nA=1" },
		{ "SECRET=pass#word\n", "SECRET=" MASK "\n" },
		{ "SECRET=${OTHER:-abc}\n", "SECRET=" MASK "\n" },
		{ "SECRET: abc\n", "SECRET: " MASK "\n" },
		{ "# OLD_TOKEN=abc\n", "# OLD_TOKEN=" MASK "\n" },
		{ "PIN_PASSWORD=123456\n", "PIN_PASSWORD=" MASK "\n" },
		{ "TOKEN=a\nTOKEN=b\n", "TOKEN=" MASK "\nTOKEN=" MASK "\n" },
		{ "URL=redis://:a@b/c@db:1/0", "URL=redis://:" MASK "@db:1/0" },
		{ "URL=https://a.test/?token=abc&b=1", "URL=https://a.test/?token=" MASK "&b=1" },
		{ "DB=Host=a;Password=abc;User=b", "DB=Host=a;Password=" MASK ";User=b" },
		{ "DSN=https://0f3a9c1d7b2e4f5a8c6d0e1f@a.test/1",
		  "DSN=https://" MASK "@a.test/1" },
		{ "A=ghp_x7Kq2LmZ9vB4nR8tW1yC5dF3gH6jP0sA2eU4", "A=" MASK },
		{ "A=\"-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\"\n",
		  "A=\"" MASK "\"\n" },
		{ "A=-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\nB=1",
		  "A=" MASK "-----END PRIVATE KEY-----\nB=1" },
		{ "A='{\"password\": \"abc\", \"user\": \"b\"}'",
		  "A='{\"password\": \"" MASK "\", \"user\": \"b\"}'" },
		{ "A=root:abc@tcp(db:3306)/app", "A=root:" MASK "@tcp(db:3306)/app" },
		{ "A=\"Uid=u;Pwd=abc;\"", "A=\"Uid=u;Pwd=" MASK ";\"" },
		{ "export A=1 TOKEN=abc\n", "export A=1 TOKEN=" MASK "\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_masked(cases[i][0], cases[i][1]);
}

static void settings_stay_as_they_are(UNUSED_STATE)
{
	static const char text[] =
		"# Don't share this\n\nPORT=3000\nNODE_ENV=development\n"
		"API_KEY=\nUSE_AUTH=true\nMAX_TOKENS=4096\nTOKEN_FILE=/run/token\n"
		"AUTH_URL=https://a.test:8443/login\nSECRET=$OTHER\n"
		"URL=postgres://app:${PASSWORD}@db/app\nMODEL=claude-3-5-sonnet-20241022\n"
		"SITE=http://localhost:3000/@me\nHANDLER=com.example.MyRequestHandlerFactory\n"
		"use flake\nPATH_add bin\nexport TOKEN=$(pass show token)\n";

	assert_masked(text, text);
}

static void a_file_that_is_not_text_is_shown_empty(UNUSED_STATE)
{
	scoped_buffer struct buffer masked = { 0 };

	assert_true(env_mask(SLICE("\xff\xfeK\0=\0a\0"), &nothing, &masked));
	assert_int_equal(masked.len, 0);
}

static void only_untouched_lines_get_their_values_back(UNUSED_STATE)
{
	scoped_buffer struct buffer out = { 0 };

	env_unmask(SLICE("A_KEY=a\nB_KEY=b"), SLICE("B_KEY=" MASK "\nURL=" MASK "\nA_KEY=new\n"),
		   &nothing, &out);
	assert_string_equal(buffer_text(&out), "B_KEY=b\nURL=" MASK "\nA_KEY=new\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(credentials_become_placeholders_however_they_are_written),
		cmocka_unit_test(settings_stay_as_they_are),
		cmocka_unit_test(a_file_that_is_not_text_is_shown_empty),
		cmocka_unit_test(only_untouched_lines_get_their_values_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
