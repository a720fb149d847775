/* Copying an ephemeral run's changes into a directory. docs/jobs.md gives its layout. */
#pragma once

#include "broker/session.h"

#define SAVED_ENTRIES_MAX 250000

/* `directory` is empty. After a failure it holds, and lists, all that could be saved. */
MUST_CHECK int saving_save(const struct session *session, int directory, struct error *err);
