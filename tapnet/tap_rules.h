/* What a guest may send through its tap. */
#pragma once

#include "lib/base/error.h"

/* Adds to the rules of rules.h. `link` is the tap's index. */
MUST_CHECK int tap_rules_install(unsigned int link, struct error *err);
