/*
 * A refusal in git's or MCP's own terms. Their clients show the reason in one of those, and take an
 * HTTP error for a broken connection.
 */
#pragma once

#include "proxy/bodies/reading.h"

#define REBUFF_STATUS 200

/* Words the reading's `answer`. False if the client has asked for none. */
MUST_CHECK bool rebuff_prepare(struct reading *reading, const struct access *access,
			       const struct trouble *cause);

struct message *rebuff_head(const struct reading *reading);

/* Gives `download` the answer as it has room, so that what waits is still counted. */
void rebuff_pour(struct reading *reading, struct flow *download);
