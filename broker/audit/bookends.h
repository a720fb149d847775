/* The first and last records of a run. */
#pragma once

#include "broker/session.h"

void bookends_start(struct session *session);
void bookends_exit(struct session *session);
