/* Holding a request's body back until its deeds are known. The origin then gets it unchanged. */
#pragma once

#include "proxy/bodies/git_push.h"
#include "proxy/bodies/mcp_body.h"
#include "proxy/gate.h"
#include "proxy/http/flow.h"

struct reading {
	enum body_format format;
	bool is_done;
	struct deeds deeds;
	struct git_push git;
	struct mcp_body mcp;
	unsigned int status;  /* for the response, after PARSE_BAD */
	struct buffer answer; /* see rebuff.h */

	struct gate *gate;
	const struct destination *to;
	bool has_begun;
	struct buffer held, packed, unpacked;
	struct inflater *inflater; /* NULL unless the body is compressed */
	size_t charged;
};

/* `to` is borrowed for the life of the reading. */
struct reading *reading_new(struct gate *gate, const struct destination *to,
			    enum body_format format);

/* Takes what there is of `upload`, and when done puts it all back. */
enum parse_result reading_continue(struct reading *reading, const struct message *request,
				   struct flow *upload, struct trouble *trouble);

/* Counts bytes towards READ_BODIES_MAX until the reading is freed. */
void reading_charge(struct reading *reading, size_t len);

/* Accepts NULL. */
void reading_free(struct reading *reading);
