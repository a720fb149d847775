/* A request from a guest, and our answer to it. */
#include "tapnet/dhcp.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/tap/dhcp_requests.h"

/* What every client must accept, less the headers of IP and UDP. */
#define REPLY_MAX 548
#define ID_OFFSET 4
#define LEASED_OFFSET 16

const unsigned int fuzz_rounds = 50000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE(FROM(ZERO4) DISCOVER CLIENT "\0\x37\3\1\3\6" END));
	add(SLICE(FROM(ZERO4) REQUEST SERVER(GATEWAY) WANTED(GUEST) CLIENT END));
	add(SLICE(FROM(GUEST) REQUEST END));
	add(SLICE(FROM(GUEST) INFORM END));
}

static struct slice word_at(struct slice message, size_t offset)
{
	return slice_head(slice_skip(message, offset), 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice request = { (const char *)data, size }, leased;
	scoped_buffer struct buffer reply = { 0 };

	if (dhcp_answer(request, &reply) == DHCP_SILENCE) {
		REQUIRE(reply.len == 0);
		return 0;
	}
	leased = word_at(buffer_slice(&reply), LEASED_OFFSET);
	REQUIRE(reply.len <= REPLY_MAX);
	REQUIRE(slice_equal(word_at(buffer_slice(&reply), ID_OFFSET), word_at(request, ID_OFFSET)));
	REQUIRE(slice_equal(leased, SLICE(GUEST)) || slice_equal(leased, SLICE(ZERO4)));
	return 0;
}
