/* What a request asks for in its body, where git and MCP rules look. */
#pragma once

#include "lib/base/slice.h"

#define DEED_NAME_MAX 1024

enum body_format {
	BODY_UNREAD, /* no rule looks at it */
	BODY_GIT_PUSH,
	BODY_MCP,
};

enum deed_kind {
	DEED_NONE,
	DEED_PUSH, /* creates or moves a ref */
	DEED_DELETE,
	DEED_PUSH_OPTION,
	DEED_CALL, /* of a tool */
	DEED_KINDS,
};

struct deed {
	enum deed_kind kind;
	struct slice name;
};

/* UTF-8 without control characters, at which some servers would end it, and not too long. */
bool deed_name_is_plain(struct slice name);
