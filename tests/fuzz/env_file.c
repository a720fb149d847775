/* A .env file, which an earlier workload may have written. */
#include "broker/workspace/env_mask.h"
#include "tests/fuzz/fuzz.h"

#define LENT "a-lent-value"

const unsigned int fuzz_rounds = 15000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE("# TOKEN=a\nexport KEY = 'b\nc' # d\r\nURL=x://u:p@h/?password=q&r\nA=" LENT
		  "\n"));
	add(SLICE("\xef\xbb\xbfS: \"a\\\"\"b\nP=-----BEGIN PRIVATE "
		  "KEY\nx7Kq2LmZ9vB4nR8tW1yC5\n-----END"));
	add(SLICE("J={\"secret\": \"a\"} # " LENT "\nSECRET=${A:-b}\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char name[] = "NAME", placeholder[] = "NAME=lent";
	char *names[] = { name, NULL }, *placeholders[] = { placeholder, NULL };
	const struct env_lent lent = { { placeholders, 1 }, { names, 1 }, { LENT } };
	struct slice text = { (const char *)data, size };
	scoped_buffer struct buffer masked = { 0 };
	scoped_buffer struct buffer restored = { 0 };
	bool differs = env_mask(text, &lent, &masked);

	REQUIRE(differs != slice_equal(text, buffer_slice(&masked)));
	REQUIRE(!slice_find(buffer_slice(&masked), SLICE(LENT)));
	env_unmask(text, buffer_slice(&masked), &lent, &restored);
	REQUIRE(differs || slice_equal(text, buffer_slice(&restored)));
	return 0;
}
