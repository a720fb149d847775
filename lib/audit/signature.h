/* Ed25519 keys and signatures, in the text forms that `openssl pkey` reads and writes. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/secret.h"

#define PUBLIC_KEY_LEN 32
#define SIGNATURE_HEX_LEN 128

struct public_key {
	unsigned char bytes[PUBLIC_KEY_LEN];
};

/* All zeroes to begin with. */
struct signing_key {
	struct secret secret;
	struct public_key public;
};

#define scoped_signing_key __attribute__((cleanup(signing_key_free)))

void signing_key_generate(struct signing_key *key);
MUST_CHECK bool signing_key_parse(struct signing_key *key, struct slice pem);
void signing_key_add_pem(const struct signing_key *key, struct buffer *out);
void signing_key_free(struct signing_key *key);

/* A key's text is the middle line of its PEM form. Either is accepted. */
MUST_CHECK bool public_key_parse(struct public_key *key, struct slice text);
void public_key_add_text(const struct public_key *key, struct buffer *out);
void public_key_add_pem(const struct public_key *key, struct buffer *out);

/* Writes no terminator. */
void signature_make(const struct signing_key *key, struct slice message,
		    char hex[SIGNATURE_HEX_LEN]);
MUST_CHECK bool signature_holds(const struct public_key *key, struct slice message,
				struct slice hex);
