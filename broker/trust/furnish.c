/* Putting roots where programs inside look for them. Only the sandbox's view is changed. */
#include "broker/trust/stores.h"
#include "broker/trust/trust.h"
#include "broker/trust/variables.h"
#include "launch/environment.h"

#define BUNDLE VIEW_OWN_DIRECTORY "/ca-bundle.pem"
#define EXTRAS VIEW_OWN_DIRECTORY "/ca-extra.pem"

static bool names_a_store(const char *name)
{
	for (const char *const *variable = trust_bundle_variables; *variable; variable++)
		if (strcmp(name, *variable) == 0)
			return true;
	return strcmp(name, NODE_VARIABLE) == 0 || strcmp(name, DIRECTORY_VARIABLE) == 0;
}

void trust_apply_environment(struct strings *environment, const struct env_policy *policy)
{
	struct env_policy others = { .set = policy->set };

	strings_each(name, &policy->pass)
		if (!names_a_store(*name))
			strings_add(&others.pass, *name);
	environment_apply(environment, &others);
	strings_free(&others.pass);
}

/* Returns the bundle's path inside. */
static const char *furnish_bundle(const struct trust *trust, struct slice own_ca, struct view *view)
{
	scoped_buffer struct buffer bundle = { 0 };
	scoped_trail struct trail trail = { 0 };

	buffer_add(&bundle, buffer_slice(&trust->roots));
	buffer_add(&bundle, own_ca);
	if (trust->system_bundle)
		trail_follow(trust->system_bundle, &trail);
	if (trail.exists && view_shows(view, trail.end)) {
		view_replace(view, trail.end, buffer_slice(&bundle));
		return trust->system_bundle;
	}
	view_add_file(view, BUNDLE, buffer_slice(&bundle));
	return BUNDLE;
}

static void furnish_stores(const struct trust *trust, struct slice pem, struct view *view)
{
	scoped_certificates struct certificates extras = { 0 };

	view_add_file(view, EXTRAS, pem);
	certificates_parse(&extras, pem);
	if (extras.count == 0)
		return;
	hashed_directory_furnish(&extras, view);
	java_furnish(&extras, slice_head(buffer_slice(&trust->roots), trust->system_len), view);
	nss_furnish(&extras, view);
}

void trust_add_extras(const struct trust *trust, struct slice own_ca, struct buffer *out)
{
	buffer_add(out, own_ca);
	buffer_add(out, slice_skip(buffer_slice(&trust->roots), trust->system_len));
}

int trust_furnish(const struct trust *trust, struct slice own_ca, struct view *view,
		  struct strings *environment, struct error *err)
{
	scoped_buffer struct buffer extras = { 0 };
	const char *bundle = trust->caller_names_stores ? trust->system_bundle : NULL;

	(void)err;
	/* Or one run could choose whom the next one trusts. */
	strings_each(path, &trust->files)
		view_cover(view, STEP_FREEZE, *path);
	strings_each(path, &trust->directories)
		view_cover(view, STEP_FREEZE, *path);
	trust_add_extras(trust, own_ca, &extras);
	if (extras.len) {
		bundle = furnish_bundle(trust, own_ca, view);
		furnish_stores(trust, buffer_slice(&extras), view);
		/* Node reads all of its file at every start, so it gets no more than it needs. */
		environment_set(environment, NODE_VARIABLE, EXTRAS);
	}
	if (!bundle)
		return 0;
	for (const char *const *variable = trust_bundle_variables; *variable; variable++)
		environment_set(environment, *variable, bundle);
	if (trust->node_wants_system)
		environment_set(environment, NODE_VARIABLE, bundle);
	return 0;
}
