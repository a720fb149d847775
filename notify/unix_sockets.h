/* Telling the unix sockets that were made in a sandbox from the host's. */
#pragma once

#include "notify/notifier.h"

/* Notes the host's file systems, as they are at the launch. */
MUST_CHECK int unix_sockets_prepare(struct notifier *notifier, struct error *err);

/* About the socket file that a trap's path led to. In doubt, it is the host's. */
bool unix_socket_is_inside(const struct trap *trap);
