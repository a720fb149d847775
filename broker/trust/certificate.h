/*
 * Just enough of X.509 to fill trust stores. OpenSSL's own decoder starts its providers, which
 * would add milliseconds to every launch that inspects.
 */
#pragma once

#include "lib/base/buffer.h"

#define SHA1_LEN 20
#define MD5_LEN 16

/* The slices are whole DER elements, and point into `der`. */
struct certificate {
	struct buffer der;
	struct slice serial, issuer, subject;
};

struct certificates {
	struct certificate *items;
	size_t count;
};

#define scoped_certificates __attribute__((cleanup(certificates_free)))

/* Takes the next certificate's block, markers included, and passes over anything else. */
bool certificate_take_pem(struct slice *rest, struct slice *block);

bool certificate_is_sound(struct slice block);

/* Adds the certificates in `pem`, but for damaged ones. */
void certificates_parse(struct certificates *list, struct slice pem);
void certificates_free(struct certificates *list);

/* What OpenSSL names the certificate's file after, in a hashed directory. */
uint32_t certificate_subject_hash(const struct certificate *certificate);

/* Store formats use these as names and checksums. Nothing here relies on their strength. */
void checksum_sha1(struct slice first, struct slice second, char out[SHA1_LEN]);
void checksum_md5(struct slice bytes, char out[MD5_LEN]);
