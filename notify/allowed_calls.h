/* The system calls that a workload may make, by libseccomp's numbers. */
#pragma once

#include <stddef.h>

struct call_list {
	const int *numbers;
	size_t count;
};

extern const struct call_list everyday_calls, nesting_calls;
