/* Removing old records: a log's earliest files by size, and the state folder's logs by age. */
#pragma once

#include "broker/audit/rotation.h"

/*
 * The seq before which files must go to make room for a new one, or 0. Records that a sink still
 * lacks are spared, and so is the newest segment.
 */
uint64_t retention_choose(const struct rotation *rotation);
void retention_remove_before(const char *log, uint64_t seq);

/* Removes the state folder's logs that have ended and were last written that long ago. */
void retention_expire(uint64_t age_ms);
