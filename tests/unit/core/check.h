/* cmocka, with what it needs before it, and comparisons for our own types. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/buffer.h"

#define UNUSED_STATE __attribute__((unused)) void **state

#define assert_slice(got, expected) \
	do { \
		struct slice got_ = (got), expected_ = (expected); \
		assert_int_equal(got_.len, expected_.len); \
		assert_memory_equal(got_.at, expected_.at, got_.len); \
	} while (0)

/* Seeded, so that a failure can be had again. */
static inline size_t next_below(uint64_t *seed, size_t bound)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (size_t)(*seed >> 33) % bound;
}
