/* A client's environment file. */
#pragma once

#include "broker/serve/client.h"

/* Does nothing if the applicant wants none, or has it already. */
MUST_CHECK int handout_write(struct client *client, const struct applicant *applicant,
			     const struct trust *trust, struct error *err);
