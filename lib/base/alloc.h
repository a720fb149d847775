/* Allocation that cannot fail: without memory the process ends, and the sandbox with it. */
#pragma once

#include "lib/base/scope.h"

#define RETURNS_NONNULL __attribute__((returns_nonnull, warn_unused_result))

/* The memory is zeroed. */
RETURNS_NONNULL void *xalloc(size_t size);
RETURNS_NONNULL void *xresize(void *memory, size_t count, size_t size);

/* Returns `array`, or its replacement, with room for the item at `count`, which is zeroed. */
RETURNS_NONNULL void *xgrow(void *array, size_t count, size_t size);

RETURNS_NONNULL char *xstrdup(const char *text);
RETURNS_NONNULL char *xformat(const char *format, ...) PRINTF_LIKE(1, 2);

/* For the results of libraries whose constructors fail only for want of memory. */
RETURNS_NONNULL void *xcheck(void *memory);
