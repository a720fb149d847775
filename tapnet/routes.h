#pragma once

#include "lib/base/address.h"

/* Would a packet for this address be delivered to this machine itself? Sends none. */
MUST_CHECK int routes_is_local(const struct address *address, bool *local);
