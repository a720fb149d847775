#include "proxy/tls/hello.h"

#include "lib/base/buffer.h"

#define RECORD_HANDSHAKE 22
#define RECORD_MAJOR_VERSION 3
#define RECORD_HEADER_SIZE 5
#define HANDSHAKE_CLIENT_HELLO 1
#define VERSION_AND_RANDOM_SIZE 34
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16

/* Two names, in one extension or in two, would let us and the server read different ones. */
static bool parse_server_name(struct slice extension, struct hello *hello)
{
	struct slice list, name;
	uint64_t kind;

	if (hello->has_name || !cursor_block(&extension, 2, &list) || extension.len ||
	    !cursor_number(&list, 1, &kind) || kind != 0 || !cursor_block(&list, 2, &name) ||
	    list.len || name.len > sizeof(hello->name))
		return false;
	hello->has_name = true;
	hello->name_len = name.len;
	memcpy(hello->name, name.at, name.len);
	return true;
}

static bool offers_http(struct slice extension)
{
	struct slice list, protocol;

	if (!cursor_block(&extension, 2, &list))
		return false;
	while (cursor_block(&list, 1, &protocol))
		if (slice_equal(protocol, SLICE("h2")) || slice_equal(protocol, SLICE("http/1.1")))
			return true;
	return false;
}

static bool parse_body(struct slice body, struct hello *hello)
{
	struct slice session, ciphers, compression, extensions, extension;
	uint64_t type;

	if (!cursor_skip(&body, VERSION_AND_RANDOM_SIZE) || !cursor_block(&body, 1, &session) ||
	    !cursor_block(&body, 2, &ciphers) || !cursor_block(&body, 1, &compression))
		return false;
	if (body.len == 0)
		return true;
	if (!cursor_block(&body, 2, &extensions) || body.len)
		return false;
	while (extensions.len) {
		if (!cursor_number(&extensions, 2, &type) ||
		    !cursor_block(&extensions, 2, &extension))
			return false;
		if (type == EXTENSION_SERVER_NAME && !parse_server_name(extension, hello))
			return false;
		if (type == EXTENSION_ALPN)
			hello->offers_http = offers_http(extension);
	}
	return true;
}

static bool may_be_handshake(struct slice bytes)
{
	return (bytes.len < 1 || bytes.at[0] == RECORD_HANDSHAKE) &&
	       (bytes.len < 2 || bytes.at[1] == RECORD_MAJOR_VERSION);
}

enum parse_result hello_parse(struct slice bytes, struct hello *hello)
{
	scoped_buffer struct buffer handshake = { 0 };

	*hello = (struct hello){ 0 };
	if (bytes.len <= RECORD_HEADER_SIZE)
		return may_be_handshake(bytes) ? PARSE_SHORT : PARSE_BAD;
	hello->is_tls =
		may_be_handshake(bytes) && bytes.at[RECORD_HEADER_SIZE] == HANDSHAKE_CLIENT_HELLO;
	while (hello->is_tls && may_be_handshake(bytes)) {
		struct slice fragment, message, body;

		if (!cursor_skip(&bytes, 3) || !cursor_block(&bytes, 2, &fragment))
			return PARSE_SHORT;
		if (fragment.len == 0)
			break;
		buffer_add(&handshake, fragment);
		message = buffer_slice(&handshake);
		if (cursor_skip(&message, 1) && cursor_block(&message, 3, &body))
			return message.len == 0 && parse_body(body, hello) ? PARSE_DONE : PARSE_BAD;
	}
	return PARSE_BAD;
}
