/* Credentials that are not ours: how data leaves through an allowed API into a stranger's account.
 */
#pragma once

#include "lib/audit/trouble.h"
#include "proxy/http/message.h"
#include "proxy/secrets/keyring.h"

/* `bound` has a bit for each secret of the request's host. False if the request must be refused. */
MUST_CHECK bool foreign_check(const struct keyring *keyring, uint64_t bound,
			      const struct host *host, const struct message *request,
			      struct trouble *trouble);
