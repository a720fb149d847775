/* Sockets in the sandbox's network, which its init makes for the gate. */
#pragma once

void inside_connect_to_maker(int line);

/* A TCP socket that does not block, or -1. */
int inside_socket(int family);
