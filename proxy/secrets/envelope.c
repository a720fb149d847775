#include "proxy/secrets/envelope.h"

#include "lib/base/cursor.h"
#include "proxy/ceilings.h"

#define WEBSOCKET_FINAL 0x80
#define WEBSOCKET_COMPRESSED 0x40
#define WEBSOCKET_CONTROL 0x08
#define WEBSOCKET_CONTROL_MAX 125
#define WEBSOCKET_MASKED 0x80
#define WEBSOCKET_LENGTH_16 126
#define WEBSOCKET_LENGTH_64 127
#define GRPC_COMPRESSED 0x01

struct frame {
	size_t header_len;
	uint64_t payload_len;
	bool is_final, is_control, is_compressed;
};

static bool parse_websocket(struct slice *in, struct frame *frame)
{
	uint64_t first, second, control_len;

	if (!cursor_number(in, 1, &first) || !cursor_number(in, 1, &second))
		return false;
	frame->is_final = first & WEBSOCKET_FINAL;
	frame->is_compressed = first & WEBSOCKET_COMPRESSED;
	frame->is_control = first & WEBSOCKET_CONTROL;
	frame->payload_len = second & ~(uint64_t)WEBSOCKET_MASKED;
	if (frame->payload_len >= WEBSOCKET_LENGTH_16 &&
	    !cursor_number(in, frame->payload_len == WEBSOCKET_LENGTH_64 ? 8 : 2,
			   &frame->payload_len))
		return false;
	if (!cursor_skip(in, second & WEBSOCKET_MASKED ? 4 : 0))
		return false;
	if (!frame->is_control || frame->payload_len > WEBSOCKET_CONTROL_MAX)
		return true;
	/* It may come between the halves of a value, so all of it counts as a header. */
	control_len = frame->payload_len;
	frame->payload_len = 0;
	return cursor_skip(in, control_len);
}

static bool parse_grpc(struct slice *in, struct frame *frame)
{
	uint64_t flags;

	if (!cursor_number(in, 1, &flags))
		return false;
	frame->is_compressed = flags & GRPC_COMPRESSED;
	return cursor_number(in, 4, &frame->payload_len);
}

static bool parse(const struct envelope *envelope, const struct buffer *bytes, struct frame *frame)
{
	struct slice in = buffer_slice(bytes);
	bool whole;

	*frame = (struct frame){ .is_final = true };
	if (envelope->kind == ENVELOPE_WEBSOCKET)
		whole = parse_websocket(&in, frame);
	else
		whole = parse_grpc(&in, frame);
	frame->header_len = bytes->len - in.len;
	return whole;
}

bool envelope_open(struct envelope *envelope, struct buffer *in, struct buffer *payload)
{
	struct frame frame;

	if (envelope->kind == ENVELOPE_NONE) {
		buffer_move(payload, in, size_min(in->len, WINDOW));
		return false;
	}
	while (in->len) {
		size_t len;

		if (envelope->unread == 0) {
			if (!parse(envelope, in, &frame))
				return false;
			envelope->is_compressed = frame.is_compressed;
			if (frame.is_compressed)
				return false;
			buffer_move(&envelope->headers, in, frame.header_len);
			envelope->unread = frame.payload_len;
			if (!frame.is_control)
				envelope->within_message = !frame.is_final;
		}
		len = envelope->unread < in->len ? (size_t)envelope->unread : in->len;
		buffer_move(payload, in, len);
		envelope->unread -= len;
		if (envelope->unread == 0 && !envelope->within_message)
			return true;
	}
	return false;
}

void envelope_close(struct envelope *envelope, struct buffer *payload, size_t len,
		    struct buffer *out)
{
	struct frame frame;

	if (envelope->kind == ENVELOPE_NONE) {
		buffer_move(out, payload, len);
		return;
	}
	for (;;) {
		size_t step = envelope->unsent < len ? (size_t)envelope->unsent : len;

		buffer_move(out, payload, step);
		len -= step;
		envelope->unsent -= step;
		if (envelope->unsent || !parse(envelope, &envelope->headers, &frame))
			return;
		buffer_move(out, &envelope->headers, frame.header_len);
		envelope->unsent = frame.payload_len;
	}
}
