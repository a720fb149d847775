/* The host's /etc, made fit for a sandbox. */
#pragma once

#include "launch/ns/view.h"

#define SANDBOX_HOSTNAME "exeat"

/* Points name look-ups at `resolver`, and gives the user an account if /etc/passwd has none. */
void etc_adapt(struct view *view, const char *resolver);
