#include "lib/policy/sections.h"

const struct key limits_keys[] = {
	{ 0 },
};
