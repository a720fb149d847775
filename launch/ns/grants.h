/* Showing what files.read and files.write name. */
#pragma once

#include "launch/ns/view.h"
#include "lib/policy/policy.h"

#define FIFO_SEARCH_ENTRIES_MAX 4096

MUST_CHECK int grants_add(struct view *view, const struct files_policy *files, struct error *err);

/*
 * A read-only mount lets a FIFO be written, and so does Landlock beneath a writable directory such
 * as the private home. This seals those that it finds in the grants for reading.
 */
MUST_CHECK int grants_seal_fifos(struct view *view, struct error *err);

/*
 * Nothing can remove or replace a mount, so one that shows what would show anyway is dropped. That
 * depends on the layers and the covers, so this comes just before the steps are sent.
 */
void grants_spare_mounts(struct view *view);
