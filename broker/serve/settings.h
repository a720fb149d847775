/* The command line of `exeat serve`, its policy aside. */
#pragma once

#include "broker/session.h"
#include "proxy/front/front.h"

struct endpoint {
	struct address address;
	uint16_t port; /* 0 leaves it to the kernel */
};

/* Paths are absolute, or NULL. */
struct serve_settings {
	struct run_settings log; /* first, for log_options.h */
	struct endpoint listens[FRONT_LISTENERS_MAX], monitor;
	size_t listen_count;
	bool has_monitor, transparent;
	char *env_file, *token_file, *clients, *state;
	const char *advertised;
	uid_t uid; /* 0 to stay who we are */
	uint64_t drain_ms;
};
