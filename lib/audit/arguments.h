/* A command line in a record. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/strings.h"

#define ARGUMENTS_MAX 128
#define ARGUMENT_BYTES_MAX 4096

/* Adds a JSON array, less what redact.h takes out. If there were `more`, or the bounds cut it
 * short, its last item is "...". */
void arguments_to_json(const struct strings *arguments, bool more, struct buffer *json);
