/* Several netlink requests, sent in one write. */
#pragma once

#include <libmnl/libmnl.h>

#include "lib/base/buffer.h"

/* No single request is longer. */
#define NETLINK_REQUEST_MAX 2048

struct netlink_batch {
	struct buffer bytes;
	struct nlmsghdr *open; /* the request being built */
};

/* Zeroed space for the next request, valid until the next call. */
void *netlink_next(struct netlink_batch *batch);

/* Starts a request with libmnl, and returns it for the caller to add to. */
struct nlmsghdr *netlink_request(struct netlink_batch *batch, uint16_t type, uint16_t flags);

/* Sends the batch and frees it. Returns 0, or -1 with errno set to the first failure. */
MUST_CHECK int netlink_run(int socket, struct netlink_batch *batch);

/* Returns a socket, or -1. */
int netlink_open(int protocol);
