/* The proxy that the caller's HTTPS_PROXY and NO_PROXY choose. */
#pragma once

#include "lib/policy/secrets/url.h"

struct callers_proxy {
	struct host host;
	uint16_t port;
	struct slice credentials; /* in the environment, still percent-encoded */
};

/* Returns 1 if there is a proxy for this URL, and 0 if it is reached directly. */
MUST_CHECK int callers_proxy_choose(const struct url *url, struct callers_proxy *proxy,
				    struct error *err);

/* Adds the CONNECT request. */
void callers_proxy_add_request(const struct callers_proxy *proxy, const struct url *url,
			       struct buffer *out);
