/* Bringing the clients into line with the roster, at the start and at each reload. */
#pragma once

#include "broker/serve/client.h"

/* All zeroes to begin with. */
struct intake {
	struct roster roster;
	struct change *changes; /* one for each applicant */
};

/* Does all that can fail first, so that a failure changes nothing. Then sends the orders. */
MUST_CHECK int intake_begin(struct intake *intake, struct server *server, struct error *err);

/* Once the gate has obeyed: writes the environment files, which work as soon as they exist. */
MUST_CHECK int intake_finish(struct intake *intake, const struct server *server, struct error *err);

void intake_free(struct intake *intake);
