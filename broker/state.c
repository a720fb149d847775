#include "broker/state.h"

#include "launch/ns/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"

char *state_path(const char *folder, struct error *err)
{
	const char *base = getenv("XDG_STATE_HOME"), *slash = *folder ? "/" : "";

	if (base && base[0] == '/')
		return xformat("%s/exeat%s%s", base, slash, folder);
	base = plan_host_home();
	if (base)
		return xformat("%s/.local/state/exeat%s%s", base, slash, folder);
	error_set(err, "there is no home directory to keep state in; set XDG_STATE_HOME");
	return NULL;
}

char *state_make(const char *folder, struct error *err)
{
	scoped_free char *path = state_path(folder, err);

	if (!path || make_directories(path, 0700) == 0)
		return take_pointer(&path);
	error_errno(err, "cannot create %s", path);
	error_remedy(err, "set XDG_STATE_HOME to a directory that you can write");
	return NULL;
}

char *state_cache_path(void)
{
	const char *base = getenv("XDG_CACHE_HOME");

	if (base && base[0] == '/')
		return xformat("%s/exeat", base);
	base = plan_host_home();
	return base ? xformat("%s/.cache/exeat", base) : NULL;
}

int state_guard_cache(struct view *view, struct error *err)
{
	scoped_free char *cache = state_cache_path();
	scoped_trail struct trail trail = { 0 };
	bool exposed;

	if (!cache)
		return 0;
	trail_follow(cache, &trail);
	exposed = view_can_change(view, trail.end);
	strings_each(link, &trail.links)
		exposed |= view_can_change(view, *link);
	if (!exposed)
		return 0;
	if (make_directories(cache, 0700) < 0) {
		error_errno(err, "cannot create %s to keep it from the workload", cache);
		return error_remedy(err, "set XDG_CACHE_HOME to a directory that you can write");
	}
	return plan_cover(view, STEP_SEAL, cache, err);
}
