/* Files and requests for the file server's unit tests and its fuzz target. */
#pragma once

#include <linux/fuse.h>

#include "lib/base/buffer.h"

/* Most arguments are zero, or padding. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define BYTES(value) ((struct slice){ (const char *)&(value), sizeof(value) })
#define ARGUMENTS(type, ...) BYTES(((struct fuse_##type){ __VA_ARGS__ }))
#define NO_ARGUMENTS SLICE("")

/* With its terminator. */
#define TEXT(literal) ((struct slice){ "" literal, sizeof(literal) })

/*
 * Moves to namespaces in which all but the working directory is read-only, so that a faulty server
 * harms nothing. Where that cannot be done, says so and exits as a skipped test.
 */
void scene_confine(void);

/*
 * A small tmpfs, attached nowhere, that ends when its descriptor is closed:
 *
 *   outside/secret
 *   root/file, root/dir/, root/fifo, root/socket
 *   root/to-outside -> ../outside, root/to-secret -> ../outside/secret
 */
int scene_new(void);

#define SCENE_SECRET "no client may read this"

/* Whether all but root/ is as scene_new() left it. */
bool scene_outside_is_intact(int scene);

void scene_add_request(struct buffer *out, uint32_t opcode, uint64_t node, struct slice arguments,
		       struct slice rest);
