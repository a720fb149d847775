/* The filter that says which calls exist at all, compiled from calls.c when exeat is built. */
#pragma once

#include "lib/base/slice.h"

extern const struct slice everyday_allowlist, nesting_allowlist;
