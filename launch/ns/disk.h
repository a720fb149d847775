/*
 * limits.disk: one tmpfs for the private home and every layer. It is the only file system that a
 * user without privileges can have the kernel bound. Each call returns a descriptor, or -1 with
 * errno.
 */
#pragma once

#include <stdint.h>

/* Not yet attached. */
int disk_create(uint64_t bytes);

/* Makes the likeness of the host's empty `layer`, under its last name. */
int disk_add_layer(int disk, const char *layer);

/* An empty file costs the kernel memory but takes no block, so there is an inode for each block. */
uint64_t disk_inodes_for(uint64_t bytes);
