#pragma once

#include "proxy/gate.h"

/* Judges a query, records it, and adds the answer, if it deserves one. Nothing is forwarded. */
void dns_answer(struct gate *gate, uint32_t caller, struct slice message, struct buffer *out);
