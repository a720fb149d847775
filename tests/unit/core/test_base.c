#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/encoding.h"
#include "lib/base/glob.h"
#include "lib/base/loop.h"
#include "lib/base/pathname.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "tests/unit/core/check.h"

static void assert_becomes(void (*add)(struct buffer *, struct slice), struct slice text,
			   const char *expected)
{
	scoped_buffer struct buffer out = { 0 };

	add(&out, text);
	assert_string_equal(buffer_text(&out), expected);
}

static void nothing_that_steers_a_terminal_survives(UNUSED_STATE)
{
	assert_becomes(text_add_escaped, SLICE("caf\xc3\xa9\x1b[2J\0\n"),
		       "caf\xc3\xa9\\x1b[2J\\x00\\x0a");
	assert_becomes(text_add_escaped, SLICE("\xc2\x9b\xff\xc0\xaf"),
		       "\\xc2\\x9b\\xff\\xc0\\xaf");
	assert_becomes(text_add_escaped, SLICE("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

static void json_strings_are_always_valid(UNUSED_STATE)
{
	assert_becomes(text_add_json, SLICE("a\"\\\n\0\xff\xe2\x80\xa8\xf0\x9f\x98\x80"),
		       "\"a\\\"\\\\\\u000a\\u0000\\\\xff\\u2028\xf0\x9f\x98\x80\"");
}

static void shell_words_are_quoted_only_when_they_must_be(UNUSED_STATE)
{
	assert_becomes(text_add_shell_word, SLICE("db.test:5432"), "db.test:5432");
	assert_becomes(text_add_shell_word, SLICE("it's $(x)"), "'it'\\''s $(x)'");
	assert_becomes(text_add_shell_word, SLICE(""), "''");
}

static void numbers_stop_at_their_bound(UNUSED_STATE)
{
	uint64_t number = 0;

	assert_true(slice_to_number(SLICE("18446744073709551615"), UINT64_MAX, &number));
	assert_true(number == UINT64_MAX);
	assert_false(slice_to_number(SLICE("18446744073709551616"), UINT64_MAX, &number));
	assert_false(slice_to_number(SLICE("65536"), UINT16_MAX, &number));
	assert_false(slice_to_number(SLICE("+1"), 9, &number));
	assert_false(slice_to_number(SLICE(""), 9, &number));
}

static void base64_reads_what_it_writes_with_or_without_padding(UNUSED_STATE)
{
	scoped_buffer struct buffer out = { 0 };

	base64_encode(SLICE("ab\xff\0"), &out);
	assert_string_equal(buffer_text(&out), "YWL/AA==");
	buffer_clear(&out);
	assert_true(base64_decode(SLICE("YWL/AA=="), &out) && base64_decode(SLICE("YWL/AA"), &out));
	assert_slice(buffer_slice(&out), SLICE("ab\xff\0ab\xff\0"));
	assert_false(base64_decode(SLICE("YW L"), &out));
}

static void a_sensitive_buffer_wipes_what_is_consumed(UNUSED_STATE)
{
	scoped_buffer struct buffer secret = { .sensitive = true };
	scoped_buffer struct buffer plain = { 0 };

	buffer_add_text(&secret, "value");
	buffer_move(&plain, &secret, secret.len);
	assert_memory_equal(secret.storage, "\0\0\0\0\0", 5);
}

static void and_what_it_moves_up_to_make_room(UNUSED_STATE)
{
	scoped_buffer struct buffer secret = { .sensitive = true };

	buffer_add_text(&secret, "sent, value");
	buffer_consume(&secret, strlen("sent, "));
	buffer_reserve(&secret, secret.capacity - secret.len);
	assert_memory_equal(secret.storage, "value\0\0\0\0\0\0", 11);
}

static struct task busy, patient;
static unsigned int busy_runs, busy_runs_wanted;

static void keep_busy(void *context)
{
	(void)context;
	if (++busy_runs < busy_runs_wanted)
		task_wake(&busy);
}

static void stop_the_loop(void *context)
{
	(void)context;
	loop_stop();
}

static unsigned int runs_before_the_lull(unsigned int wanted)
{
	busy_runs = 0;
	busy_runs_wanted = wanted;
	task_wake_at_lull(&patient);
	task_wake(&busy);
	loop_run();
	return busy_runs;
}

static void a_lull_comes_after_what_is_ready_and_even_if_that_never_ends(UNUSED_STATE)
{
	loop_init();
	task_init(&busy, keep_busy, NULL);
	task_init(&patient, stop_the_loop, NULL);
	assert_int_equal(runs_before_the_lull(1), 1);
	assert_true(runs_before_the_lull(UINT_MAX) < UINT_MAX);
	task_cancel(&busy);
}

static void a_table_finds_what_is_in_it_and_nothing_else(UNUSED_STATE)
{
	static size_t keys[5000];
	struct table table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		keys[i] = i;
		table_put(&table, (struct slice){ (char *)&keys[i], sizeof(keys[i]) }, &keys[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys); i += 2)
		table_remove(&table, (struct slice){ (char *)&i, sizeof(i) });
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		assert_ptr_equal(table_get(&table, (struct slice){ (char *)&i, sizeof(i) }),
				 i % 2 ? &keys[i] : NULL);
	table_free(&table, NULL);
}

static void a_path_is_within_a_directory_only_at_a_slash(UNUSED_STATE)
{
	scoped_free char *spelled = pathname_spell_out("/a/b", "../.././..//c/");

	assert_string_equal(pathname_within("/a/b", "/a"), "/b");
	assert_string_equal(pathname_within("/a", "/"), "/a");
	assert_null(pathname_within("/ab", "/a"));
	assert_string_equal(spelled, "/c");
}

static void file_patterns_keep_a_star_within_a_name(UNUSED_STATE)
{
	static const struct {
		const char *pattern, *path;
		bool matches;
	} cases[] = {
		{ "/d/*.csv", "/d/a.csv", true },
		{ "/d/*.csv", "/d/x/a.csv", false },
		{ "/d/*.csv", "/d/a.csvx", false },
		{ "/d/**", "/d/x/y/z", true },
		{ "/d/**", "/dx/y", false },
		{ "/d/**/*.csv", "/d/a.csv", true },
		{ "/d/**/x/*", "/d/x/x/a", true },
		{ "/d/**/x/*", "/d/x/y/a", false },
		{ "/d/a", "/d/a/b", false },
		{ "/d/a/b", "/d/a", false },
		{ "/*a*a*a*a*a*a*a*a*a*a*a*b", "/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
		  false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (glob_matches_path(slice_of(cases[i].pattern), slice_of(cases[i].path)) !=
		    cases[i].matches)
			fail_msg("%s against %s", cases[i].pattern, cases[i].path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_that_steers_a_terminal_survives),
		cmocka_unit_test(json_strings_are_always_valid),
		cmocka_unit_test(shell_words_are_quoted_only_when_they_must_be),
		cmocka_unit_test(numbers_stop_at_their_bound),
		cmocka_unit_test(base64_reads_what_it_writes_with_or_without_padding),
		cmocka_unit_test(a_sensitive_buffer_wipes_what_is_consumed),
		cmocka_unit_test(and_what_it_moves_up_to_make_room),
		cmocka_unit_test(a_lull_comes_after_what_is_ready_and_even_if_that_never_ends),
		cmocka_unit_test(a_table_finds_what_is_in_it_and_nothing_else),
		cmocka_unit_test(a_path_is_within_a_directory_only_at_a_slash),
		cmocka_unit_test(file_patterns_keep_a_star_within_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
