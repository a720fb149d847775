/* A query from the workload, and our answer to it. */
#include "proxy/dns/wire.h"
#include "tests/fuzz/fuzz.h"

#define DATAGRAM_MAX 512

const unsigned int fuzz_rounds = 50000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE("\x12\x34\1\0\0\1\0\0\0\0\0\0\3www\4site\4test\0\0\1\0\1"));
	add(SLICE("\x12\x34\1\0\0\1\0\0\0\0\0\1\4test\0\0\x1c\0\1\0\0\x29\x10\0\0\0\0\0\0\0"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct address address = address_from_v4(0xc6120001);
	scoped_buffer struct buffer answer = { 0 };
	struct dns_query query;
	enum dns_code code = dns_parse((struct slice){ (const char *)data, size }, &query);

	if (code == DNS_IGNORE)
		return 0;
	dns_write_answer(&query, code, code == DNS_OK ? &address : NULL, &answer);
	REQUIRE(answer.len <= DATAGRAM_MAX);
	REQUIRE(slice_starts(buffer_slice(&answer), (struct slice){ (const char *)data, 2 }));
	return 0;
}
