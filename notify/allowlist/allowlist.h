/* The filter that says which calls exist at all, compiled by generate.c when exeat is built. */
#pragma once

#include "lib/base/slice.h"

extern const struct slice everyday_allowlist, nesting_allowlist;
