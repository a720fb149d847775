#pragma once

#include "proxy/http/exchange.h"

/* Every check on a request before it may leave. Sets the exchange's rule and plans its loan. */
MUST_CHECK bool approve_request(struct gate *gate, struct exchange *exchange,
				struct trouble *trouble);
