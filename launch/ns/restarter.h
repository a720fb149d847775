/*
 * A process that can give a sandbox a new init. The broker cannot fork one once it holds secrets,
 * and the old init has given up its privileges. The new one has the old one's user and network
 * namespaces, so the gate is undisturbed, and is the broker's child as that was.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

struct sandbox_spec;

/* All zeroes if there is none. */
struct restarter {
	pid_t pid;
	int socket;
};

/* What it passes on from the first init to the others. */
enum restarter_heirloom {
	HEIRLOOM_USER_NAMESPACE,
	HEIRLOOM_NET_NAMESPACE,
	HEIRLOOM_SOCKET_MAKER, /* init's end of the line */
	HEIRLOOMS,
};

/* Before any secret is read. */
MUST_CHECK int restarter_create(struct restarter *restarter, const struct sandbox_spec *spec,
				struct error *err);
MUST_CHECK int restarter_endow(const struct restarter *restarter, const int heirlooms[HEIRLOOMS],
			       struct error *err);

/* Returns the process of a new init, which waits for its orders on `socket`; or -1. */
MUST_CHECK pid_t restarter_spawn(const struct restarter *restarter, int *socket, struct error *err);
void restarter_destroy(struct restarter *restarter);
