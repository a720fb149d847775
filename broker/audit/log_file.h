/* Where audit logs are kept. */
#pragma once

#include "launch/ns/view.h"
#include "lib/base/error.h"

/* A new name in the state folder, for free(); or NULL. */
char *log_file_name(const char *sandbox, struct error *err);

/* Opens or creates a log, and puts it out of the workload's reach. Returns a descriptor. */
int log_file_open(const char *path, struct view *view, struct error *err);

/* The newest in the state folder, for free(); or NULL. */
char *log_file_latest(struct error *err);
