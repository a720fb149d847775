/* What a client says to a proxy first: CONNECT, or the three messages of SOCKS5. */
#include "proxy/front/plea.h"
#include "tests/fuzz/fuzz.h"

typedef enum parse_result parser(struct slice *in, struct plea *plea);

const unsigned int fuzz_rounds = 30000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n"
		  "Proxy-Authorization: Basic YWw6dG9rZW4=\r\n\r\n\x16\3\1"));
	add(SLICE("CONNECT [2001:db8::1]:22 HTTP/1.0\nContent-Length: 0\n\n"));
	add(SLICE("\5\2\0\2\1\2al\5token\5\1\0\3\6b.test\1\xbbmore"));
	add(SLICE("\5\1\2\1\1x\1y\5\1\0\1\xc6\x33\x64\1\0\x16"));
	add(SLICE("\5\1\2\1\0\0\5\1\0\4\x20\1\xd\xb8\0\0\0\0\0\0\0\0\0\0\0\1\0\x50"));
}

/* However the bytes are split into reads, the message must be the same one. */
static bool take(parser *parse, struct slice *in, struct plea *plea)
{
	struct slice whole = *in, part;
	struct plea again = *plea;
	enum parse_result result = parse(in, plea);
	size_t len = whole.len - in->len;

	REQUIRE(result != PARSE_BAD || plea->fault);
	if (result != PARSE_DONE)
		return false;
	REQUIRE(len > 0 && len <= whole.len);
	part = slice_head(whole, len / 2);
	REQUIRE(parse(&part, &again) == PARSE_SHORT);
	part = slice_head(whole, len - 1);
	REQUIRE(parse(&part, &again) == PARSE_SHORT);
	part = slice_head(whole, len);
	REQUIRE(parse(&part, &again) == PARSE_DONE && part.len == 0);
	REQUIRE(again.port == plea->port && strcmp(again.host.text, plea->host.text) == 0);
	REQUIRE(slice_equal(credentials_token(&again.credentials),
			    credentials_token(&plea->credentials)));
	return true;
}

/* The broker parses the name again before it looks it up, and must find the same host. */
static void check(const struct plea *plea)
{
	struct host host;

	REQUIRE(plea->port != 0);
	REQUIRE(host_parse(slice_of(plea->host.text), &host) && host_equal(&host, &plea->host));
	REQUIRE(plea->credentials.name_len <= CREDENTIAL_MAX);
	REQUIRE(plea->credentials.token_len <= CREDENTIAL_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice http = { (const char *)data, size }, socks = http;
	struct plea plea = { 0 };

	if (take(plea_connect, &http, &plea))
		check(&plea);
	plea = (struct plea){ 0 };
	if (take(plea_socks_methods, &socks, &plea) && take(plea_socks_login, &socks, &plea) &&
	    take(plea_socks_request, &socks, &plea))
		check(&plea);
	return 0;
}
