/* The guest's end of the tap. */
#pragma once

#include "lib/base/error.h"

MUST_CHECK int network_configure(struct error *err);

/* Waits, but not for long, until what the command has sent has left the guest. */
void network_drain(void);
