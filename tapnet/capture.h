/* Setting up a new network namespace so that everything in it ends at the gate's sockets. */
#pragma once

#include "lib/base/error.h"

struct capture {
	int tcp;     /* listens for every connection that tries to leave */
	int dns_udp; /* gets every query, whichever server it was meant for */
	int dns_tcp;
	int refused; /* NFLOG: reports the packets that were rejected */
};

/* Works on the calling thread's namespace. The sockets do not block. */
MUST_CHECK int capture_create(struct capture *capture, struct error *err);
