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

/* Our end of a veth to somebody else's namespace. */
#define GATEWAY_LINK "gate0"
#define GATEWAY_INDEX 102

bool links_have_ipv6(void);
bool links_ipv6_is_on(const char *name);

/*
 * Raises loopback and adds eth0 with the default routes. Its other end lies in the same namespace:
 * it exists so that programs see a network, and leads nowhere.
 */
MUST_CHECK int links_create(bool ipv6, struct error *err);

/* Makes a new tap the gateway of tap.h. */
MUST_CHECK int links_raise_tap(int index, bool ipv6, struct error *err);

/* Makes GATEWAY_LINK where the routing `socket` is, with eth0 in `far_namespace` as its peer. */
MUST_CHECK int links_reach_into(int socket, int far_namespace, struct error *err);

/* Raises loopback and that eth0, as the guest of tap.h. `socket` is in their namespace. */
MUST_CHECK int links_raise_far_end(int socket, int index, bool ipv6, struct error *err);

/* Undoes links_reach_into() at once. */
void links_withdraw(int socket);
