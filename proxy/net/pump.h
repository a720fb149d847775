/* One direction of a relay: bytes go from one stream to another through the kernel alone. */
#pragma once

#include "proxy/net/stream.h"

/* All zeroes is a pump at rest. */
struct pump {
	struct pipe *pipe; /* held only while it has bytes in it */
	size_t queued;
};

/* Takes in what has arrived, if the last was passed on. Returns how much. */
size_t pump_draw(struct pump *pump, struct stream *from, struct stream *to);

/* Passes it on, and the end of the stream too unless that was a failure. Says if anything moved. */
bool pump_deliver(struct pump *pump, struct stream *from, struct stream *to);

/* Has everything that `from` will ever give been passed on, or become impossible to? */
bool pump_is_done(const struct pump *pump, const struct stream *from, const struct stream *to);
void pump_end(struct pump *pump);
