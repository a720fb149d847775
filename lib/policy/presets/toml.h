/* As much of TOML as cargo's sources need: texts whose full key has three parts. */
#pragma once

#include "lib/base/slice.h"

/* However it is written: under [table.name], with dotted keys, or in inline tables. */
struct toml_entry {
	struct slice table, name, key, value; /* they point into the text */
};

struct toml {
	struct toml_entry *entries; /* for free() */
	size_t count;
};

struct toml toml_parse(struct slice text);

/* Empty if there is no such entry. */
struct slice toml_find(const struct toml *toml, const char *table, struct slice name,
		       const char *key);
