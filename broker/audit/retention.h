/* Removing old records: a log's earliest files by size, and the state folder's logs by age. */
#pragma once

#include "broker/audit/rotation.h"

/*
 * The seq at which the log should begin once a new file is added: `kept_from`, or that of a later
 * segment. Records that a sink still lacks are spared, and so is the newest segment.
 */
uint64_t retention_choose(const struct rotation *rotation, uint64_t kept_from);
void retention_remove_before(const char *log, uint64_t seq);

/* Removes the state folder's logs that have ended and were last written that long ago. */
void retention_expire(uint64_t age_ms);
