#pragma once

#include "lib/base/slice.h"

#define DIGEST_HEX_LEN 64

/* SHA-256 in lower-case hexadecimal, terminated. */
void digest_hex(struct slice bytes, char hex[DIGEST_HEX_LEN + 1]);
