/* Listing what the layers of an ephemeral run would have done to the host. */
#pragma once

#include "broker/workspace/setup.h"

#define CHANGES_PRINTED_MAX 50
#define CHANGES_LOGGED_MAX 1000
#define CHANGES_ENTRIES_MAX 100000

void changes_report(const struct workspace_setup *setup);
