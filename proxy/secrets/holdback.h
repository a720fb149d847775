/*
 * How much of a stream's end to keep until more arrives, in case a value has begun there.
 *
 * The workload can see how much that is. If it were just the part that matches, a workload that has
 * the origin send guesses would learn the value a character at a time. So while a stream flows, the
 * amount does not depend on the value. Only when the origin falls silent is the value consulted, so
 * that a conversation does not stall, and only until it has given away HINTS_MAX longer starts.
 */
#pragma once

#include "proxy/secrets/keyring.h"

#define SILENCE_MS 20
#define HINTS_MAX 2

/* `leases` has a bit for each secret to look for. */
size_t holdback(struct keyring *keyring, uint64_t leases, struct slice text, bool origin_is_silent);
