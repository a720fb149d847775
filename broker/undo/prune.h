/* Forgetting old runs. Work that waits to be applied is never forgotten. */
#pragma once

/* For each workspace. The bytes are those beyond one copy of it. */
#define PRUNE_RUNS_MAX 50
#define PRUNE_BYTES_MAX (UINT64_C(2) << 30)
#define PRUNE_DAYS_MAX 14

/* The caller has locked the shelf. Once a day, this prunes every other shelf too. */
void prune(const char *shelf);
