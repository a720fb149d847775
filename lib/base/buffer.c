#include "lib/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/report.h"

#define CAPACITY_MIN 256

void buffer_free(struct buffer *buffer)
{
	if (!buffer->storage)
		return;
	if (buffer->sensitive)
		explicit_bzero(buffer->storage, buffer->capacity);
	free(buffer->storage);
	*buffer = (struct buffer){ .sensitive = buffer->sensitive };
}

static void move_to_storage_of(struct buffer *buffer, size_t capacity)
{
	struct buffer old = *buffer;

	buffer->capacity = capacity;
	/* Growing in place touches no page twice, but would leave a secret's old copy unwiped. */
	if (!buffer->sensitive && buffer->start == 0 && buffer->len > old.capacity / 2) {
		buffer->storage = xresize(buffer->storage, capacity, 1);
		return;
	}
	buffer->storage = xresize(NULL, capacity, 1);
	buffer->start = 0;
	memcpy(buffer->storage, buffer_slice(&old).at, old.len);
	buffer_free(&old);
}

/* Apart, so that the usual case is short enough to be inlined. */
__attribute__((noinline)) static void make_room(struct buffer *buffer, size_t len)
{
	size_t needed = buffer->len + len;

	if (len > SIZE_MAX / 4 - buffer->len)
		fatal("out of memory");
	if (!buffer->storage || needed > buffer->capacity) {
		size_t doubled = buffer->capacity ? buffer->capacity * 2 : CAPACITY_MIN;

		move_to_storage_of(buffer, needed > doubled ? needed : doubled);
	} else {
		memmove(buffer->storage, buffer->storage + buffer->start, buffer->len);
		if (buffer->sensitive)
			explicit_bzero(buffer->storage + buffer->len, buffer->start);
		buffer->start = 0;
	}
}

char *buffer_reserve(struct buffer *buffer, size_t len)
{
	if (!buffer->storage || len > buffer->capacity - buffer->start - buffer->len)
		make_room(buffer, len);
	return buffer->storage + buffer->start + buffer->len;
}

void buffer_commit(struct buffer *buffer, size_t len)
{
	if (len > buffer->capacity - buffer->start - buffer->len)
		abort();
	buffer->len += len;
}

void buffer_add(struct buffer *buffer, struct slice bytes)
{
	if (bytes.len == 0)
		return;
	memcpy(buffer_reserve(buffer, bytes.len), bytes.at, bytes.len);
	buffer->len += bytes.len;
}

void buffer_add_byte(struct buffer *buffer, char byte)
{
	*buffer_reserve(buffer, 1) = byte;
	buffer->len++;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, slice_of(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	size_t room = CAPACITY_MIN / 4;

	for (;;) {
		va_list args;
		int len;

		va_start(args, format);
		len = vsnprintf(buffer_reserve(buffer, room), room, format, args);
		va_end(args);
		if (len < 0)
			fatal("out of memory");
		if ((size_t)len < room) {
			buffer->len += (size_t)len;
			return;
		}
		room = (size_t)len + 1;
	}
}

void buffer_add_number(struct buffer *buffer, size_t width, uint64_t number)
{
	char *at = buffer_reserve(buffer, width);

	for (size_t i = width; i-- > 0; number >>= 8)
		at[i] = (char)number;
	if (number != 0)
		abort();
	buffer->len += width;
}

void buffer_add_block(struct buffer *buffer, size_t width, struct slice block)
{
	buffer_add_number(buffer, width, block.len);
	buffer_add(buffer, block);
}

const char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->storage + buffer->start;
}

void buffer_move(struct buffer *to, struct buffer *from, size_t len)
{
	if (to->len == 0 && len <= from->len && len > from->len / 2 && !to->sensitive &&
	    !from->sensitive) {
		struct buffer emptied = *to;

		/* The storage changes hands, and the smaller part is copied back. */
		*to = *from;
		*from = emptied;
		buffer_add(from, slice_skip(buffer_slice(to), len));
		to->len = len;
		return;
	}
	buffer_add(to, slice_head(buffer_slice(from), len));
	buffer_consume(from, len);
}

void buffer_consume(struct buffer *buffer, size_t len)
{
	if (len > buffer->len)
		abort();
	if (buffer->sensitive && len)
		explicit_bzero(buffer->storage + buffer->start, len);
	buffer->len -= len;
	buffer->start = buffer->len ? buffer->start + len : 0;
}

void buffer_clear(struct buffer *buffer)
{
	buffer_consume(buffer, buffer->len);
}
