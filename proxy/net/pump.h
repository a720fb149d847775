/* One direction of a relay: bytes go from one stream to another through the kernel alone. */
#pragma once

#include "proxy/net/stream.h"

/* All zeroes is a pump at rest. */
struct pump {
	struct pipe *pipe; /* held only while it has bytes in it */
	size_t queued;
};

/* Passes on the end of the stream too, unless it was a failure. Says whether anything moved. */
bool pump_run(struct pump *pump, struct stream *from, struct stream *to);

/* Has everything that `from` will ever give been passed on, or become impossible to? */
bool pump_is_done(const struct pump *pump, const struct stream *from, const struct stream *to);
void pump_end(struct pump *pump);
