#pragma once

#include "proxy/gate.h"

/* Serves DNS on a UDP socket and a TCP listener. */
void dns_start(struct gate *gate, int udp, int tcp);
