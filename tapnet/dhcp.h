/* DHCP (RFC 2131 and 2132) for a link with one guest, whose lease never changes or ends. */
#pragma once

#include "lib/base/buffer.h"

#define DHCP_SERVER_PORT 67
#define DHCP_CLIENT_PORT 68

enum dhcp_answer {
	DHCP_SILENCE, /* the request is malformed, or calls for no answer */
	DHCP_TO_GUEST,
	DHCP_TO_ALL,
};

/* Adds the answer to `out`, and says where it is to go. */
enum dhcp_answer dhcp_answer(struct slice datagram, struct buffer *out);
