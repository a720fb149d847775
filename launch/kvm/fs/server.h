/* A FUSE file server for a hostile client. It knows nothing of virtio. */
#pragma once

#include <stddef.h>
#include <sys/uio.h>

#include "lib/base/error.h"

/* The client is told to send and ask for no more than fits in this many pieces. */
#define FS_PIECES_MAX 260

/* Memory that the client can change at any moment. */
struct fs_pieces {
	const struct iovec *items;
	size_t count;
};

struct fs_server;

/* Takes over `root`, an O_PATH directory. Nothing outside it is ever reached. Clears the umask. */
MUST_CHECK struct fs_server *fs_server_new(int root, struct error *err);

/* Carries out one request, and returns the bytes written to `reply`. One thread at a time. */
size_t fs_server_handle(struct fs_server *server, struct fs_pieces request, struct fs_pieces reply);

void fs_server_free(struct fs_server *server);
