/* Naming, after a run, the new files that the host would execute. */
#pragma once

#include <time.h>

#include "broker/workspace/guard.h"
#include "broker/workspace/setup.h"

#define LEFTOVER_DIRECTORIES_MAX 10000
#define LEFTOVER_ENTRIES_MAX 200000
#define LEFTOVERS_NAMED_MAX 100

/* Directories of packages have ceilings of their own, this many times as high. */
#define LEFTOVER_PACKAGES_FACTOR 5

/* Searches `roots` for what has changed since `began`, by the clock that stamps files. */
void leftovers_report(const struct workspace_setup *setup, const struct guard *guard,
		      const struct strings *roots, struct timespec began);
