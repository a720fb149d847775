/* The interfaces, addresses and routes of a sandbox's network namespace. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* From the block that RFC 7335 keeps for a host's own use, so no real destination is shadowed. */
#define SANDBOX_ADDRESS_V4 "192.0.0.2"
#define SANDBOX_RESOLVER "192.0.0.1"
#define SANDBOX_ADDRESS_V6 "fd65:7865:6174::2"

#define SANDBOX_LINK "eth0"
#define SANDBOX_LINK_PEER "void0"
#define LOOPBACK_INDEX 1

bool links_have_ipv6(void);

/*
 * Raises loopback and adds eth0 with the default routes. Its other end lies in the same namespace:
 * it exists so that programs see a network, and leads nowhere.
 */
MUST_CHECK int links_create(bool ipv6, struct error *err);

/* Makes a new tap the gateway of tap.h. */
MUST_CHECK int links_raise_tap(int index, bool ipv6, struct error *err);
