/* Preloaded, it reports the hard `ulimit -n` of a usual host. The kernel still holds to its own. */
#include <stddef.h>
#include <sys/resource.h>

#define USUAL_FILES_MAX 524288

int getrlimit(__rlimit_resource_t resource, struct rlimit *rlimits)
{
	int result = prlimit(0, resource, NULL, rlimits);

	if (result == 0 && resource == RLIMIT_NOFILE)
		rlimits->rlim_max = USUAL_FILES_MAX;
	return result;
}
