/* The life of the gate's process when it is a proxy. Its clients come later, by orders.h. */
#pragma once

#include "lib/base/slice.h"
#include "tapnet/capture.h"

#define FRONT_LISTENERS_MAX 8

/* The descriptors are listening already. One that is not wanted is -1. */
struct front_setup {
	int listeners[FRONT_LISTENERS_MAX];
	size_t listener_count;
	int monitor;
	int socket_list;			     /* to serve only its own user; see owner.h */
	struct capture capture;			     /* for the one client of a transparent proxy */
	uint16_t own_ports[FRONT_LISTENERS_MAX + 4]; /* ends with 0 */
	bool is_shared;		/* by clients that must not starve each other */
	struct slice roots;	/* PEM: the system's */
	struct slice authority; /* PEM: a certificate and its key; empty to make new ones */
	bool reveals_key;	/* GATE_READY has the CA's key as well, to be kept */
	uint64_t drain_ms;
};

/* Call in a new process. `socket` leads to the broker; see protocol.h. */
_Noreturn void front_main(int socket, const struct front_setup *setup);
