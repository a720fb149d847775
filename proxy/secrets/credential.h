/* Telling a short value that is given as a credential from the same letters in ordinary text. */
#pragma once

#include "lib/base/slice.h"
#include "lib/policy/secrets/secrets.h"

/* How much of the text before a value is worth showing. Enough for Basic with a long user name. */
#define CREDENTIAL_LOOKBEHIND 256

/* `secret` adds the names that it goes by, and may be NULL. `after` is empty at the text's end. */
bool credential_is_plain(const struct secret_policy *secret, struct slice before,
			 struct slice after);

/* For a value that is somewhere within a run of Base64. */
bool credential_is_base64(const struct secret_policy *secret, struct slice before);
