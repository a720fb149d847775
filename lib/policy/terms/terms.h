/* A rule's `git` or `mcp`: the repositories, refs or tools that it is for. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strings.h"
#include "lib/policy/path_pattern.h"
#include "lib/policy/terms/deed.h"

/* All zeroes for a rule that has neither. */
struct terms {
	enum body_format format;
	/* Patterns for each kind of deed. Those at DEED_NONE are for the repositories. */
	struct strings lists[DEED_KINDS];
	/* For a deny rule, which must hold however a server reads a repository's path. */
	struct path_pattern *places;
	size_t place_count;
};

/* The key that holds terms of this format, and the one in it that holds this list. */
const char *terms_key(enum body_format format);
const char *terms_list_key(enum deed_kind kind);

enum body_format terms_format_of(enum deed_kind kind);

/* For terms_free(); or NULL. A deny rule's copy is in lower case, and has its `places`. */
struct terms *terms_copy(const struct terms *terms, bool denies, struct error *err);
void terms_clear(struct terms *terms);

/* Accepts NULL. */
void terms_free(struct terms *terms);

/* Roughly the memory that they take; 0 for NULL. */
size_t terms_size(const struct terms *terms);

/* Adds what follows the host in a rule's text. Different terms are never spelled alike. */
void terms_spell(const struct terms *terms, struct buffer *out);

/* For messages between processes. NULL is decoded as all zeroes. */
void terms_encode(const struct terms *terms, struct buffer *out);
MUST_CHECK bool terms_decode(struct slice *in, struct terms *terms);
