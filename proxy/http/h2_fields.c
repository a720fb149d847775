#include "proxy/http/h2_fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/alloc.h"

/* The four pseudo-headers, content-length and te. */
#define OWN_FIELDS_MAX 6

static const char *take_authority(struct message *message, struct slice value)
{
	if (message->authority.len && !slice_equal_nocase(message->authority, value))
		return "its :authority and its Host header name different hosts";
	message->authority = message_keep(message, value);
	return NULL;
}

static const char *take_pseudo_header(struct message *message, struct slice name,
				      struct slice value)
{
	uint64_t status;

	if (slice_equal(name, SLICE(":authority")))
		return take_authority(message, value);
	if (slice_equal(name, SLICE(":method"))) {
		message->method = message_keep(message, value);
	} else if (slice_equal(name, SLICE(":path"))) {
		message->target = message_keep(message, value);
	} else if (slice_equal(name, SLICE(":status"))) {
		if (!slice_to_number(value, 999, &status) || status < 100)
			return "its :status is malformed";
		message->status = (unsigned int)status;
	}
	return NULL;
}

/* HTTP/2 may split a Cookie header into crumbs, and HTTP/1.1 allows only one. */
void h2_fields_join_cookies(struct message *request)
{
	scoped_buffer struct buffer joined = { 0 };

	for (size_t i = 0; i < request->header_count; i++)
		if (slice_equal(request->headers[i].name, SLICE("cookie")))
			buffer_format(&joined, "%s%.*s", joined.len ? "; " : "",
				      SLICE_ARGS(request->headers[i].value));
	if (joined.len == 0)
		return;
	message_remove(request, SLICE("cookie"));
	message_add(request, SLICE("cookie"), message_keep(request, buffer_slice(&joined)));
}

/* nghttp2 checks most of this too. It is checked again because it may be written as HTTP/1.1. */
const char *h2_fields_take(struct message *message, struct slice name, struct slice value)
{
	if (!http_is_field_value(value))
		return "a header's value holds a control character";
	value = slice_trim(value);
	if (slice_starts(name, SLICE(":")))
		return take_pseudo_header(message, name, value);
	if (!http_is_token(name))
		return "a header's name is malformed";
	if (slice_equal(name, SLICE("host")))
		return take_authority(message, value);
	if (slice_equal(name, SLICE("content-length"))) {
		message->has_length = slice_to_number(value, INT64_MAX, &message->length);
		return message->has_length ? NULL : "its Content-Length is not a number";
	}
	message->takes_trailers |= slice_equal(name, SLICE("te"));
	if (!http_is_hop_header(name))
		message_add(message, message_keep(message, name), message_keep(message, value));
	return NULL;
}

/* nghttp2 copies each, and puts the name in lower case. */
static void add(struct h2_fields *fields, struct slice name, struct slice value, bool secret)
{
	fields->items[fields->count++] =
		(nghttp2_nv){ (uint8_t *)name.at, (uint8_t *)value.at, name.len, value.len,
			      secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE };
}

void h2_fields_list(const struct message *message, struct h2_fields *fields)
{
	fields->items = xresize(NULL, message->header_count + OWN_FIELDS_MAX, sizeof(nghttp2_nv));
	fields->count = 0;
	if (message->method.len) {
		add(fields, SLICE(":method"), message->method, false);
		add(fields, SLICE(":scheme"), SLICE("https"), false);
		add(fields, SLICE(":authority"), message->authority, false);
		add(fields, SLICE(":path"), message->target, message->sensitive);
	} else if (message->status) {
		(void)snprintf(fields->status, sizeof(fields->status), "%u", message->status);
		add(fields, SLICE(":status"), slice_of(fields->status), false);
	}
	/* A secret stays out of the compression table, where guesses at it would shrink. */
	for (const struct header *header = message->headers;
	     header && header < message->headers + message->header_count; header++)
		add(fields, header->name, header->value, header->secret);
	if (message->takes_trailers && message->method.len)
		add(fields, SLICE("te"), SLICE("trailers"), false);
	if (message->has_length &&
	    (message->method.len || (message->status >= 200 && message->status != 204))) {
		(void)snprintf(fields->length, sizeof(fields->length), "%" PRIu64, message->length);
		add(fields, SLICE("content-length"), slice_of(fields->length), false);
	}
}
