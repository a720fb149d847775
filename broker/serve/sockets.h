/* Where a proxy listens. */
#pragma once

#include "broker/serve/settings.h"

MUST_CHECK int endpoint_parse(const char *flag, const char *text, struct endpoint *endpoint,
			      struct error *err);

/* Can only this machine reach it? */
bool endpoint_is_private(const struct endpoint *endpoint);

/* Fills in the descriptors and ports of `setup`, and any port that was left to the kernel. */
MUST_CHECK int sockets_open(struct serve_settings *settings, struct front_setup *setup,
			    struct error *err);

/* Once the gate has them. */
void sockets_close(struct front_setup *setup);

/* Adds ADDRESS:PORT. With `to_dial`, loopback stands for "every address". */
void endpoint_print(const struct endpoint *endpoint, bool to_dial, struct buffer *out);
