/* Reading a TLS ClientHello (RFC 8446) without taking part in the handshake. */
#pragma once

#include "lib/base/cursor.h"

struct hello {
	bool is_tls;	  /* it starts as a ClientHello does, whatever follows */
	bool offers_http; /* by ALPN */
	bool has_name;
	char name[256]; /* any bytes */
	size_t name_len;
};

/* `bytes` is all that the client has sent. The hello may be spread over any number of records. */
enum parse_result hello_parse(struct slice bytes, struct hello *hello);
