#pragma once

#include <stddef.h>

#define ALPHABET_ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* From the kernel, so that a launch need not start OpenSSL. */
void random_bytes(void *out, size_t len);

/* Writes `len` characters drawn evenly from `alphabet` (at most 256), and no terminator. */
void random_text(char *out, size_t len, const char *alphabet);
