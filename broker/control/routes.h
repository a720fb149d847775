/* What the control socket can be asked. docs/control.openapi.yaml describes each route. */
#pragma once

#include "broker/control/request.h"

#define STOP_GRACE_DEFAULT_MS 5000

/* Sees to it that the request gets a reply. */
void routes_dispatch(struct request *request);

/* Reads a member that holds seconds; NULL leaves `ms` alone. If it fails it replies. */
MUST_CHECK bool routes_read_seconds(struct request *request, const json_t *seconds, uint64_t *ms);
