/* What several fuzz targets need. */
#pragma once

#include "lib/policy/policy.h"
#include "tests/fuzz/fuzz.h"

/* The first byte of an input chooses the size of the reads that the rest arrives in. */
size_t take_piece_size(struct slice *input);

/* Is it UTF-8 with nothing that steers a terminal, newlines aside? */
bool is_displayable(struct slice text);
bool is_json_object(struct slice text);

/* A finished policy, or NULL. The text must not include other files. */
struct policy *try_policy(struct slice text, struct error *err);

/* The same, for a text that has to be valid. */
struct policy *require_policy(struct slice text);

/* Leaves no variable but HOME, which names an empty directory that is removed at exit. */
const char *enter_empty_home(void);
