/* A policy's limits. 0 means none. */
#pragma once

#include <stdint.h>

struct limits_policy {
	uint64_t tmp_bytes, upload_bytes;
};
