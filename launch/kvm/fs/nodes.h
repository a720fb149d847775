/*
 * The files that the client knows by number. A node holds no descriptor, only its parent and its
 * name, and each use walks down from the root again. If that no longer leads to the file the
 * answer is ESTALE, on which Linux looks the path up afresh and repeats the call.
 */
#pragma once

#include <sys/queue.h>

#include "launch/kvm/fs/host.h"
#include "lib/base/table.h"

#define FS_NODES_MAX 262144
#define FS_DEPTH_MAX 512

/* The time of birth tells apart two files that had the same inode number in turn. */
struct fs_identity {
	uint64_t type, mount, device, inode, birth;
};

struct fs_node {
	uint64_t id; /* never used again */
	struct fs_identity identity;
	struct fs_node *parent; /* NULL for the root, and once the client has removed the file */
	char *name;		/* of several hard links, the last one seen */
	uint64_t lookups;	/* the client's references */
	size_t children;
	LIST_HEAD(, fs_handle) handles;
	TAILQ_ENTRY(fs_node) by_age;

	/* What the client has cached; see files.c. */
	uint64_t known_size, known_change;
	uint32_t retrying_process;
};

struct fs_nodes {
	int root;
	struct table by_id, by_key;
	TAILQ_HEAD(, fs_node) evictable;
	uint64_t last_id;
	size_t max;
};

/* Forgets every node but the root. No handle may be open. */
void fs_nodes_reset(struct fs_nodes *nodes);
void fs_nodes_free(struct fs_nodes *nodes);

struct fs_node *fs_node_get(struct fs_nodes *nodes, uint64_t id);

/* The node of the file that is at this place, if it has one. */
struct fs_node *fs_node_find(const struct fs_nodes *nodes, const struct fs_node *parent,
			     const char *name, const struct fs_status *status);

/* Finds or makes it, and counts one lookup. This may evict any file or link that is not open. */
struct fs_node *fs_node_remember(struct fs_nodes *nodes, struct fs_node *parent, const char *name,
				 const struct fs_status *status);

/* Frees the node if that leaves it unused. */
void fs_node_forget(struct fs_nodes *nodes, struct fs_node *node, uint64_t lookups);

void fs_node_move(struct fs_nodes *nodes, struct fs_node *node, struct fs_node *parent,
		  const char *name);
void fs_node_remove(struct fs_nodes *nodes, struct fs_node *node);
bool fs_node_is(const struct fs_node *node, const struct fs_status *status);
bool fs_node_is_removed(const struct fs_node *node);

/* Called after changing a file: overlayfs may have put a copy, with a new identity, in its place.
 */
void fs_node_changed(struct fs_nodes *nodes, struct fs_node *node, const struct fs_status *status);

/* The descriptor is good only for what an O_PATH one is. */
MUST_CHECK int fs_node_reach(const struct fs_nodes *nodes, const struct fs_node *node,
			     struct fs_file *file);

/* The same, for work on the names in a directory. */
MUST_CHECK int fs_node_enter(const struct fs_nodes *nodes, const struct fs_node *node,
			     struct fs_file *directory);
