/* AWS clients sign with the secret instead of sending it, so their requests are signed again. */
#pragma once

#include "lib/audit/trouble.h"
#include "proxy/http/message.h"

/* Is this Authorization value an AWS signature, of any version, by this key? */
bool resign_names_key(struct slice authorization, struct slice key_id);

enum resign_plan {
	RESIGN_NOT_OURS,
	RESIGN_HEAD,	  /* the head says all that the signature needs */
	RESIGN_WITH_BODY, /* the body must be read first, for its hash */
	RESIGN_REFUSED,
};

enum resign_plan resign_plan(const struct message *request, struct slice key_id,
			     struct trouble *trouble);

/* For a request that resign_plan() accepted. `credentials` are a lease's three lines. */
void resign(struct message *request, struct slice credentials, struct slice body);
