/* What the broker sends to a running gate: new rules, or a proxy's new client. */
#include "lib/policy/snapshot.h"
#include "proxy/amend.h"
#include "proxy/front/orders.h"
#include "proxy/secrets/keyring.h"
#include "tests/fuzz/support.h"

#define NOTHING_REVOKED SLICE("\0\0\0\0\0\0\0\0")

const unsigned int fuzz_rounds = 15000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	struct policy *policy = require_policy(
		SLICE("network:\n  allow: [\"GET a.test/**\", {host: 192.0.2.0/24, programs: /a}]\n"
		      "  deny: \"*.b.test:22\"\n  private: 10.0.0.0/8\n"));
	struct admission admission = { .number = 1, .policy = SLICE("{}"), .parent.port = 3128 };
	scoped_buffer struct buffer amendment = { 0 }, encoded = { 0 };

	buffer_add(&amendment, NOTHING_REVOKED);
	snapshot_take(policy, &policy->network.programs, &amendment);
	add(buffer_slice(&amendment));
	REQUIRE(host_parse(SLICE("proxy.test"), &admission.parent.host));
	strings_add(&admission.placeholders, "stand-in");
	admission.amendment = buffer_slice(&amendment);
	admission_encode(&admission, &encoded);
	add(buffer_slice(&encoded));
	strings_free(&admission.placeholders);
	policy_free(policy);
}

static void check_judges(const struct policy *policy)
{
	struct host host;
	struct access access = { &host, 443, true, .method = SLICE("GET"), .path = SLICE("/a") };
	struct address inside = address_of("10.0.0.1");
	struct verdict verdict;

	REQUIRE(host_parse(SLICE("a.test"), &host));
	verdict = judge_request(policy, &access);
	REQUIRE(verdict.refusal || verdict.rule);
	REQUIRE(judge_address(policy, &access, &inside, false).refusal ||
		policy->network.private_count);
}

static void amend(struct slice amendment)
{
	struct policy *launched = policy_new();
	struct keyring keyring = { 0 };
	struct gate gate = { .policy = launched, .keyring = &keyring };

	/* An amendment is whole, or changes nothing. */
	REQUIRE(amend_gate(&gate, amendment) || (gate.policy == launched && !keyring.revoked));
	check_judges(gate.policy);
	snapshot_close(gate.amended);
	policy_free(launched);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice input = { (const char *)data, size };
	struct admission admission = { 0 };

	amend(input);
	if (admission_decode(input, &admission)) {
		REQUIRE(admission.parent.port == 0 || admission.parent.host.text[0]);
		amend(admission.amendment);
	}
	strings_free(&admission.placeholders);
	parent_proxy_free(&admission.parent);
	return 0;
}
