/* The keys `git` and `mcp` of a long rule. */
#pragma once

#include "lib/policy/keys.h"
#include "lib/policy/rule.h"

/* Sets the draft's terms. Its host and methods have been read already. */
MUST_CHECK int terms_read(struct reader *reader, const struct node *map, enum body_format format,
			  struct rule_draft *draft);

/* Adds the key and its value in YAML's flow style. */
void terms_print(const struct terms *terms, struct buffer *yaml);
