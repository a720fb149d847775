/* IP addresses. IPv4 is held in its IPv6-mapped form, so that each address has one spelling. */
#pragma once

#include <netinet/in.h>

#include "lib/base/slice.h"

struct address {
	uint8_t bytes[16];
};

/* `prefix` counts bits of the mapped form: an IPv4 /24 is 120. */
struct subnet {
	struct address base;
	uint8_t prefix;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define ADDRESS_TEXT_MAX INET6_ADDRSTRLEN
#define ADDRESS_V4_PREFIX 96
#define ADDRESS_LOOPBACK_V6 ((struct address){ { [15] = 1 } })

/* `number` is in host byte order. */
struct address address_from_v4(uint32_t number);
uint32_t address_v4(const struct address *address);
bool address_is_v4(const struct address *address);

/* The unspecified addresses count too: connecting to one reaches loopback. */
bool address_is_loopback(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);

/* The 4 or 16 bytes that go on the wire, pointing into `address`. */
struct slice address_bytes(const struct address *address);

/* Dotted decimal, or IPv6 without brackets or zone. */
MUST_CHECK bool address_parse(struct slice text, struct address *address);

/* The same for a constant, which must be valid. */
struct address address_of(const char *text);
const char *address_format(const struct address *address, char text[ADDRESS_TEXT_MAX]);

/* Returns the length to give to connect() or bind(). */
socklen_t address_to_socket(const struct address *address, uint16_t port,
			    union socket_address *out);
MUST_CHECK bool address_from_socket(const union socket_address *in, struct address *address,
				    uint16_t *port);

/* An IPv6 subnet, even ::/0, contains no IPv4 address. */
bool subnet_contains(const struct subnet *subnet, const struct address *address);
