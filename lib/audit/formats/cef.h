/* ArcSight's Common Event Format, version 0. */
#pragma once

#include "lib/audit/formats/entry.h"

void cef_write(const struct entry *entry, struct buffer *out);
