/* The EVP interface starts OpenSSL's providers, which would add milliseconds to every launch. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "lib/base/digest.h"

#include <openssl/sha.h>

#include "lib/base/encoding.h"

void digest_hex(struct slice bytes, char hex[DIGEST_HEX_LEN + 1])
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX state;

	SHA256_Init(&state);
	SHA256_Update(&state, bytes.at, bytes.len);
	SHA256_Final(digest, &state);
	hex_encode((struct slice){ (const char *)digest, sizeof(digest) }, hex);
	hex[DIGEST_HEX_LEN] = '\0';
}
