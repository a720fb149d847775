/* The Open Cybersecurity Schema Framework, with its host and security_control profiles. */
#pragma once

#include "lib/audit/formats/entry.h"

#define OCSF_RELEASE "1.8.0"

void ocsf_write(const struct entry *entry, struct buffer *out);
