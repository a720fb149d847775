/* What each fuzz target defines, for driver.c and for libFuzzer. */
#pragma once

#include <stdio.h>

#include "lib/base/slice.h"

/* Returns 0. A fault is a crash, a sanitizer's report or a failed REQUIRE. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Calls `add`, which copies, with each of a few well-formed inputs. */
void fuzz_seeds(void (*add)(struct slice seed));

/* How many mutations `make check` tries: about two seconds' worth in the sanitized build. */
extern const unsigned int fuzz_rounds;

#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort(); \
		} \
	} while (0)
