/* A workload's first bytes on a TLS connection, read by us and by a server that uses OpenSSL. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "proxy/tls/hello.h"
#include "tests/fuzz/fuzz.h"

#define RECORD_START SLICE("\x16\3\1")
#define VERSION_AND_RANDOM "\3\3RRRRRRRRRRRRRRRRRRRRRRRRRRRRRRRR"
#define SERVER_NAME "\0\0\0\x0c\0\x0a\0\0\7ok.test"
#define PROTOCOLS "\0\x10\0\x0e\0\x0c\2h2\10http/1.1"
#define NAME_OFFSET 5

const unsigned int fuzz_rounds = 10000;

static void add_records(struct slice handshake, size_t each, struct buffer *out)
{
	for (; handshake.len; handshake = slice_skip(handshake, each)) {
		buffer_add(out, RECORD_START);
		buffer_add_block(out, 2, slice_head(handshake, each));
	}
}

static void add_seed(void (*add)(struct slice seed), struct slice extensions, size_t record_size)
{
	scoped_buffer struct buffer body = { 0 }, handshake = { 0 }, records = { 0 };

	buffer_add(&body, SLICE(VERSION_AND_RANDOM "\2id\0\2\x13\1\1\0"));
	if (extensions.len)
		buffer_add_block(&body, 2, extensions);
	buffer_add_byte(&handshake, SSL3_MT_CLIENT_HELLO);
	buffer_add_block(&handshake, 3, buffer_slice(&body));
	add_records(buffer_slice(&handshake), record_size, &records);
	add(buffer_slice(&records));
}

void fuzz_seeds(void (*add)(struct slice seed))
{
	add_seed(add, SLICE(SERVER_NAME PROTOCOLS), SIZE_MAX);
	add_seed(add, SLICE("\x0a\x0a\0\0" PROTOCOLS SERVER_NAME), 30);
	add_seed(add, SLICE("\0\1\0\x0c\0\x0a\0\0\7no.test" SERVER_NAME), SIZE_MAX);
	add_seed(add, SLICE(""), SIZE_MAX);
}

static bool are_alike(const struct hello *a, const struct hello *b)
{
	return a->has_name == b->has_name && a->offers_http == b->offers_http &&
	       slice_equal((struct slice){ a->name, a->name_len },
			   (struct slice){ b->name, b->name_len });
}

/* The gate decides on whatever has arrived, so a verdict must never be taken back. */
static void check_prefixes(struct slice bytes, enum parse_result whole, const struct hello *hello)
{
	for (size_t len = 0; len < bytes.len; len += 1 + len / 16) {
		struct hello early;
		enum parse_result result = hello_parse(slice_head(bytes, len), &early);

		REQUIRE(result == PARSE_SHORT || result == whole);
		REQUIRE(result != PARSE_DONE || are_alike(&early, hello));
		REQUIRE(result != PARSE_BAD || early.is_tls == hello->is_tls);
	}
}

static int compare_names(SSL *server, int *alert, void *context)
{
	const struct hello *hello = context;
	const unsigned char *extension = NULL;
	size_t len = 0;

	REQUIRE(SSL_client_hello_get0_ext(server, TLSEXT_TYPE_server_name, &extension, &len) ==
		hello->has_name);
	REQUIRE(slice_equal(slice_skip((struct slice){ (const char *)extension, len }, NAME_OFFSET),
			    (struct slice){ hello->name, hello->name_len }));
	*alert = SSL_AD_HANDSHAKE_FAILURE;
	return SSL_CLIENT_HELLO_ERROR;
}

/* If the server takes the hello too, it must find the name that was judged. */
static void ask_openssl(struct slice bytes, struct hello *hello)
{
	static SSL_CTX *context;
	SSL *server;

	if (!context)
		context = xcheck(SSL_CTX_new(TLS_server_method()));
	SSL_CTX_set_client_hello_cb(context, compare_names, hello);
	server = xcheck(SSL_new(context));
	SSL_set_bio(server, BIO_new_mem_buf(bytes.at, (int)bytes.len), BIO_new(BIO_s_null()));
	REQUIRE(SSL_accept(server) != 1);
	SSL_free(server);
	ERR_clear_error();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size };
	struct hello hello;
	enum parse_result result = hello_parse(bytes, &hello);

	check_prefixes(bytes, result, &hello);
	if (result == PARSE_DONE)
		ask_openssl(bytes, &hello);
	return 0;
}
