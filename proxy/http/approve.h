#pragma once

#include "proxy/http/exchange.h"

/* Every check on a request before it may leave. Sets the exchange's rule and plans its loan. */
MUST_CHECK bool approve_request(struct gate *gate, struct exchange *exchange,
				struct trouble *trouble);

/* For an approved request, after the rules have changed or a secret has been revoked. */
MUST_CHECK bool approve_again(struct gate *gate, struct exchange *exchange,
			      struct trouble *trouble);
