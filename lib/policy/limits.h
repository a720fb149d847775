/* A policy's limits. 0 means none. */
#pragma once

#include <stdint.h>

#define MILLICPUS_PER_CPU 1000

struct limits_policy {
	uint64_t memory_bytes, millicpus, pids, time_ms, tmp_bytes, disk_bytes, upload_bytes,
		log_bytes;
};
