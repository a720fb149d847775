/*
 * How far an origin may run ahead of the workload on one HTTP/2 stream. A download needs a window
 * as large as its rate times the round trip, and the gate must be able to hold all that it grants.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What the workload has lately taken of a download. */
struct h2_pace {
	uint64_t began;		/* the current period */
	uint64_t taken_then[2]; /* at its start, and at that of the one before */
};

/*
 * `taken` counts from the body's start. `lent` is what all other downloads have been granted
 * beyond a STREAM_WINDOW each.
 */
size_t h2_window_size(struct h2_pace *pace, uint64_t now, uint64_t taken, size_t lent);
