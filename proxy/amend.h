/* Changing a gate's rules while it runs. */
#pragma once

#include "proxy/gate.h"

/* Takes the payload of GATE_AMEND, after its id, and ends all that is no longer allowed. */
MUST_CHECK bool amend_gate(struct gate *gate, struct slice amendment);
