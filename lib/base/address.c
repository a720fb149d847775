#include "lib/base/address.h"

#include <arpa/inet.h>

#define V4_OFFSET (ADDRESS_V4_PREFIX / 8)

static const struct address v4_base = { { [10] = 0xff, [11] = 0xff } };

struct address address_from_v4(uint32_t number)
{
	struct address address = v4_base;

	number = htonl(number);
	memcpy(address.bytes + V4_OFFSET, &number, sizeof(number));
	return address;
}

uint32_t address_v4(const struct address *address)
{
	uint32_t number;

	memcpy(&number, address->bytes + V4_OFFSET, sizeof(number));
	return ntohl(number);
}

bool address_is_v4(const struct address *address)
{
	return memcmp(address->bytes, v4_base.bytes, V4_OFFSET) == 0;
}

bool address_is_loopback(const struct address *address)
{
	static const uint8_t zeroes[sizeof(address->bytes) - 1];

	if (address_is_v4(address))
		return address_v4(address) == INADDR_ANY ||
		       address_v4(address) >> 24 == IN_LOOPBACKNET;
	return memcmp(address->bytes, zeroes, sizeof(zeroes)) == 0 &&
	       address->bytes[sizeof(zeroes)] <= 1;
}

bool address_equal(const struct address *a, const struct address *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct slice address_bytes(const struct address *address)
{
	struct slice all = { (const char *)address->bytes, sizeof(address->bytes) };

	return slice_skip(all, address_is_v4(address) ? V4_OFFSET : 0);
}

bool address_parse(struct slice text, struct address *address)
{
	char terminated[ADDRESS_TEXT_MAX] = "";
	struct address parsed = v4_base;

	if (text.len == 0 || text.len >= sizeof(terminated) || memchr(text.at, '\0', text.len))
		return false;
	memcpy(terminated, text.at, text.len);
	if (inet_pton(AF_INET, terminated, parsed.bytes + V4_OFFSET) != 1 &&
	    inet_pton(AF_INET6, terminated, parsed.bytes) != 1)
		return false;
	*address = parsed;
	return true;
}

struct address address_of(const char *text)
{
	struct address address;

	if (!address_parse(slice_of(text), &address))
		abort();
	return address;
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_MAX])
{
	inet_ntop(address_is_v4(address) ? AF_INET : AF_INET6, address_bytes(address).at, text,
		  ADDRESS_TEXT_MAX);
	return text;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, union socket_address *out)
{
	memset(out, 0, sizeof(*out));
	if (address_is_v4(address)) {
		out->v4.sin_family = AF_INET;
		out->v4.sin_port = htons(port);
		out->v4.sin_addr.s_addr = htonl(address_v4(address));
		return sizeof(out->v4);
	}
	out->v6.sin6_family = AF_INET6;
	out->v6.sin6_port = htons(port);
	memcpy(&out->v6.sin6_addr, address->bytes, sizeof(address->bytes));
	return sizeof(out->v6);
}

bool address_from_socket(const union socket_address *in, struct address *address, uint16_t *port)
{
	if (in->any.sa_family == AF_INET) {
		*address = address_from_v4(ntohl(in->v4.sin_addr.s_addr));
		*port = ntohs(in->v4.sin_port);
		return true;
	}
	if (in->any.sa_family != AF_INET6)
		return false;
	memcpy(address->bytes, &in->v6.sin6_addr, sizeof(address->bytes));
	*port = ntohs(in->v6.sin6_port);
	return true;
}

bool subnet_contains(const struct subnet *subnet, const struct address *address)
{
	size_t whole = subnet->prefix / 8;
	unsigned int mask = 0xff00U >> (subnet->prefix % 8) & 0xff;

	return address_is_v4(&subnet->base) == address_is_v4(address) &&
	       memcmp(subnet->base.bytes, address->bytes, whole) == 0 &&
	       (mask == 0 || ((subnet->base.bytes[whole] ^ address->bytes[whole]) & mask) == 0);
}
