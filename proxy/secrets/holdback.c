#include "proxy/secrets/holdback.h"

static size_t longest(const struct lease *lease, struct slice text,
		      size_t (*measure)(const struct spellings *, struct slice))
{
	size_t most = 0;

	for (size_t age = 0; age < VALUES_REMEMBERED && lease->past[age]; age++) {
		size_t len = measure(lease->past[age], text);

		most = len > most ? len : most;
	}
	return most;
}

/* One character matches by chance all the time, so it is not counted. */
static size_t consult(struct lease *lease, struct slice text)
{
	size_t len = longest(lease, text, spellings_overhang);

	if (len > 1 && len > lease->hinted_len) {
		lease->hinted_len = len;
		lease->hints++;
	}
	return len;
}

size_t holdback(struct keyring *keyring, uint64_t leases, struct slice text, bool origin_is_silent)
{
	size_t most = 0;

	for (size_t i = 0; i < keyring->count; i++) {
		struct lease *lease = &keyring->leases[i];
		size_t len;

		if (!lease_is_among(leases, i))
			continue;
		len = origin_is_silent && lease->hints < HINTS_MAX
			      ? consult(lease, text)
			      : longest(lease, text, spellings_blind_overhang);
		most = len > most ? len : most;
	}
	return most;
}
