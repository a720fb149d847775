/* A log's records as lines for people. */
#pragma once

#include <jansson.h>

#include "lib/audit/record.h"

/* `record` was read from `object`. The line is escaped for a terminal, and ends in a newline. */
void show_record(const json_t *object, const struct record *record, struct buffer *out);
