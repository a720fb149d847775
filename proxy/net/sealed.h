/*
 * The encrypted side of a TLS stream. On a socket of its own, OpenSSL makes a system call, and so a
 * TCP segment and a wake-up of the peer, for every record. Through this, one call moves many.
 */
#pragma once

#include <openssl/types.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

/* A buffer has storage only while it has bytes. */
struct sealed {
	int fd;
	struct buffer in, out;
	bool gathers; /* what OpenSSL writes now waits in `out`, for sealed_send() */
	bool at_end;
};

/* The BIO borrows `sealed`, which borrows `fd`. */
BIO *sealed_open(struct sealed *sealed, int fd);
void sealed_close(struct sealed *sealed);

/* Like recv() into `in`, which must be empty, and send() from `out`. */
ssize_t sealed_receive(struct sealed *sealed);
ssize_t sealed_send(struct sealed *sealed);
