/* The two files that another monitor's guest fetches from its gateway: its variables and CAs. */
#pragma once

#include "proxy/net/connection.h"

#define WELCOME_PORT 80

struct welcome {
	struct buffer variables, authorities;
};

/* Answers one request from the gate's welcome, and closes the connection. */
void welcome_start(struct connection *connection);
