#include "broker/workspace/names.h"

#include "broker/workspace/executed.h"
#include "lib/base/pathname.h"

bool names_guard(const char *path)
{
	for (; path; path = strchr(path, '/') ? strchr(path, '/') + 1 : NULL)
		for (const char *const *name = executed_in_projects; *name; name++)
			if (pathname_within(path, *name))
				return true;
	return false;
}
