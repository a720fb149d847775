#pragma once

#include "proxy/http/pool.h"

/* Makes a link that speaks HTTP/2 to an origin. Takes over `passage`. */
void h2_client_start(struct gate *gate, struct origin *origin, struct passage *passage);
