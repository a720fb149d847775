/* Numbers as text, for the paths on which printf() is too slow. */
#pragma once

#include "lib/base/buffer.h"

/* Pads with zeroes to `width` digits, which is at most 20. */
static inline void decimal_add(struct buffer *buffer, size_t width, uint64_t number)
{
	char digits[sizeof("18446744073709551615") - 1];
	size_t len = 0;

	do
		digits[sizeof(digits) - ++len] = (char)('0' + number % 10);
	while ((number /= 10) || len < size_min(width, sizeof(digits)));
	buffer_add(buffer, (struct slice){ digits + sizeof(digits) - len, len });
}
