/* The nftables rules that turn a sandbox's traffic towards the gate. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Unassigned by IANA, and below 1024, so that they collide with nothing of the workload's. */
#define CAPTURE_TCP_PORT 4
#define CAPTURE_DNS_PORT 6
#define CAPTURE_LOG_GROUP 1

/* `socket` is a NETLINK_NETFILTER one. */
MUST_CHECK int rules_install(int socket, const uint16_t *host_ports, size_t host_port_count,
			     struct error *err);
