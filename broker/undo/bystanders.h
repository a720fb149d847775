/* What an undo would take for the run's work, though there is proof that it is not. */
#pragma once

#include "broker/undo/plan.h"

typedef void bystander_found(void *context, const char *path, const char *why);

/* Looks through the steps of a plan whose source has a checkpoint. */
void bystanders_find(const struct plan *plan, bystander_found *found, void *context);
