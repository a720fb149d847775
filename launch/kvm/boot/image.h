/* What a guest boots from, built once for each kernel and kept. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/slice.h"

#define IMAGES_KEPT 3

struct image_recipe {
	const char *kernel; /* absolute */
	struct slice init;
	const char *init_digest;
	const char *cache; /* a directory that holds nothing else, and is made if need be */
};

struct image {
	int kernel, initramfs;
};

/* Any number of processes may call this at once. */
MUST_CHECK int image_open(const struct image_recipe *recipe, struct image *image,
			  struct error *err);
