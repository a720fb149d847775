/* Following a swapped file that the workload renames or removes. */
#pragma once

#include "broker/workspace/guarded.h"

/* The name no longer holds what was put there. */
void moves_lose_swap(struct holds *holds, struct guarded *file);

/* Takes over a swap that has been moved to this name, if there is one. Returns 1 if the name may
 * hold another file now. */
int moves_adopt_swap(struct holds *holds, struct guarded *file, const struct sighting *sighting,
		     const struct stat *status, struct error *err);
