/* The broker's tables that a test could not fill from a sandbox in reasonable time. */
#include "broker/audit/fold.h"
#include "broker/resolver.h"
#include "lib/base/loop.h"
#include "notify/callers.h"
#include "tests/unit/core/check.h"

#define LOOKUPS_WAITING_MAX 16384

static bool is_known(struct callers *callers, uint32_t mark)
{
	struct record record;

	record_init(&record, EVENT_CONNECT);
	record.caller = mark;
	callers_annotate(callers, &record);
	return record_has(&record, FIELD_PID);
}

static void the_oldest_caller_is_forgotten_and_never_mistaken_for_another(UNUSED_STATE)
{
	static struct callers callers;
	struct policy *policy = policy_new();
	struct process who = { .pid = 1, .exe = "/usr/bin/curl" };
	uint32_t first = callers_mark(&callers, policy, &who), last;

	for (who.pid++; who.pid <= CALLERS_MAX; who.pid++)
		callers_mark(&callers, policy, &who);
	assert_true(is_known(&callers, first));
	last = callers_mark(&callers, policy, &who);
	assert_false(is_known(&callers, first));
	assert_true(is_known(&callers, last));
	assert_int_equal(callers.by_process.count, CALLERS_MAX);
	policy_free(policy);
}

static bool flood_is_folded(struct folder *folder, uint64_t port)
{
	struct record record;

	record_init(&record, EVENT_LIMIT);
	record_number(&record, FIELD_PORT, port);
	for (int i = 0; i < FOLD_AFTER; i++)
		assert_false(fold(folder, &record, 0));
	return fold(folder, &record, 0);
}

static void past_the_ceiling_new_kinds_of_record_are_written_unfolded(UNUSED_STATE)
{
	struct folder folder = { 0 };

	fold_init(&folder, UINT64_MAX, 0);
	for (uint64_t port = 0; port < FOLD_KINDS_MAX; port++)
		assert_true(flood_is_folded(&folder, port));
	assert_false(flood_is_folded(&folder, FOLD_KINDS_MAX));
	fold_free(&folder);
}

static void count_answer(void *answers, uint64_t id, const struct resolution *result)
{
	++*(size_t *)answers;
	if (id == LOOKUPS_WAITING_MAX)
		assert_string_equal(result->failure, "too many look-ups are waiting");
	else
		loop_stop();
}

/* An address, so that no name server is asked. */
static void a_look_up_past_the_ceiling_fails_at_once(UNUSED_STATE)
{
	size_t answers = 0;
	struct host host;

	loop_init();
	assert_true(host_parse(SLICE("192.0.2.1"), &host));
	for (uint64_t id = 0; id <= LOOKUPS_WAITING_MAX; id++)
		resolver_look_up(&host, count_answer, &answers, id);
	assert_int_equal(answers, 1);
	loop_run();
	assert_int_equal(answers, LOOKUPS_WAITING_MAX + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_caller_is_forgotten_and_never_mistaken_for_another),
		cmocka_unit_test(past_the_ceiling_new_kinds_of_record_are_written_unfolded),
		cmocka_unit_test(a_look_up_past_the_ceiling_fails_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
