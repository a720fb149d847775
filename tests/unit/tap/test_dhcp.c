#include "tapnet/dhcp.h"
#include "tests/unit/core/check.h"
#include "tests/unit/tap/dhcp_requests.h"

#define REPLY(present, yours, type) HEAD("\2", present, yours) "\x35\1" type SERVER(GATEWAY)
#define OFFER "\2"
#define ACK "\5"
#define NAK "\6"
#define FOREVER "\x33\4\xff\xff\xff\xff"
#define SETTINGS \
	"\1\4\xff\xff\xff\xfc" \
	"\3\4" GATEWAY "\6\4\xc0\0\0\1"

static void assert_answer(struct slice request, enum dhcp_answer where, struct slice expected)
{
	scoped_buffer struct buffer reply = { 0 };

	assert_int_equal(dhcp_answer(request, &reply), where);
	assert_int_equal(reply.len, where == DHCP_SILENCE ? 0 : 300);
	assert_slice(slice_head(buffer_slice(&reply), expected.len), expected);
}

static void assert_ignored(struct slice request)
{
	assert_answer(request, DHCP_SILENCE, SLICE(""));
}

static void a_new_client_is_offered_and_given_the_address(UNUSED_STATE)
{
	assert_answer(SLICE(FROM(ZERO4) "\0\0" DISCOVER WANTED(STRANGER) "\x0c\2pc" END),
		      DHCP_TO_ALL, SLICE(REPLY(ZERO4, GUEST, OFFER) FOREVER SETTINGS END));
	assert_answer(SLICE(FROM(ZERO4) REQUEST CLIENT SERVER(GATEWAY) WANTED(GUEST) END),
		      DHCP_TO_ALL, SLICE(REPLY(ZERO4, GUEST, ACK) FOREVER SETTINGS CLIENT END));
}

static void a_configured_client_is_answered_directly(UNUSED_STATE)
{
	assert_answer(SLICE(FROM(GUEST) REQUEST END), DHCP_TO_GUEST,
		      SLICE(REPLY(GUEST, GUEST, ACK) FOREVER SETTINGS END));
	assert_answer(SLICE(FROM(GUEST) INFORM END), DHCP_TO_GUEST,
		      SLICE(REPLY(GUEST, ZERO4, ACK) SETTINGS END));
}

static void a_lease_from_another_network_is_refused(UNUSED_STATE)
{
	assert_answer(SLICE(FROM(ZERO4) REQUEST WANTED(STRANGER) END), DHCP_TO_ALL,
		      SLICE(REPLY(ZERO4, ZERO4, NAK) END));
	assert_answer(SLICE(FROM(STRANGER) REQUEST END), DHCP_TO_ALL,
		      SLICE(REPLY(ZERO4, ZERO4, NAK) END));
}

static void what_is_not_for_us_is_ignored(UNUSED_STATE)
{
	assert_ignored(SLICE(FROM(ZERO4) REQUEST SERVER(STRANGER) WANTED(GUEST) END));
	assert_ignored(SLICE(FROM(STRANGER) INFORM END));
	assert_ignored(SLICE(FROM(GUEST) "\x35\1\7" END));
	assert_ignored(SLICE(FROM(ZERO4) END));
}

static void malformed_options_are_ignored(UNUSED_STATE)
{
	assert_ignored(SLICE(FROM(ZERO4) DISCOVER DISCOVER END));
	assert_ignored(SLICE(FROM(ZERO4) "\x35\1\0" DISCOVER END));
	assert_ignored(SLICE(FROM(ZERO4) "\x35\2\0\1" END));
	assert_ignored(SLICE(FROM(ZERO4) DISCOVER "\x32\3xyz" END));
	assert_ignored(SLICE(FROM(ZERO4) DISCOVER CLIENT CLIENT END));
	assert_ignored(SLICE(FROM(ZERO4) DISCOVER "\x34\1\3" END));
	assert_ignored(SLICE(FROM(ZERO4) DISCOVER "\x0c\x09pc" END));
}

static void a_cut_or_altered_head_is_ignored(UNUSED_STATE)
{
	/* The operation, the hardware and its length, the hops, the relay and the cookie. */
	static const size_t fixed[] = { 0, 1, 2, 3, 24, 27, 236, 239 };
	char whole[] = FROM(ZERO4) DISCOVER END;

	for (size_t len = 0; len < sizeof(whole) - 1; len++)
		assert_ignored((struct slice){ whole, len });
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		whole[fixed[i]]++;
		assert_ignored((struct slice){ whole, sizeof(whole) - 1 });
		whole[fixed[i]]--;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_client_is_offered_and_given_the_address),
		cmocka_unit_test(a_configured_client_is_answered_directly),
		cmocka_unit_test(a_lease_from_another_network_is_refused),
		cmocka_unit_test(what_is_not_for_us_is_ignored),
		cmocka_unit_test(malformed_options_are_ignored),
		cmocka_unit_test(a_cut_or_altered_head_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
