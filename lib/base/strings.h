/* A list that owns its strings. All zeroes is an empty list. */
#pragma once

#include "lib/base/buffer.h"

struct strings {
	char **items; /* ends with NULL, as argv does; itself NULL while the list is empty */
	size_t count;
};

#define scoped_strings __attribute__((cleanup(strings_free)))

#define strings_each(item, list) \
	for (char *const *item = (list)->items; (item) && *(item); (item)++)

/* Takes over `text`, which came from malloc(). */
void strings_adopt(struct strings *list, char *text);
void strings_add(struct strings *list, const char *text);
void strings_add_once(struct strings *list, const char *text);
void strings_sort(struct strings *list);

/* As strings_adopt() for KEY=VALUE, which replaces an item with the same key. */
void strings_assign(struct strings *list, char *assignment);

bool strings_contain(const struct strings *list, const char *text);
void strings_free(struct strings *list);

/* For messages between processes. `list` is empty before it is decoded into. */
void strings_encode(const struct strings *list, struct buffer *out);
MUST_CHECK bool strings_decode(struct slice *in, struct strings *list);
