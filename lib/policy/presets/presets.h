/*
 * The policies that are built in. Their text is in policies/. A line with {{NAME}} in it is
 * repeated for each value that the user's client configuration gives NAME, so it may vanish.
 */
#pragma once

#include "lib/policy/policy.h"

#define PRESET_INSTALLED_PACKAGES "/var/lib/dpkg/status"

struct preset {
	const char *name, *text;
};

/* Made by policies/local.mk. It ends with an entry that has no name. */
extern const struct preset presets[];

/* NULL if there is none of that name. */
const struct preset *preset_find(const char *name);

/* If `name` looks like a slip for a preset's, adds the remedy and returns true. */
bool preset_suggest(const char *name, struct error *err);

/* Adds the YAML that the preset means for this user. Tells `policy` which files that depends on. */
MUST_CHECK int preset_expand(const struct preset *preset, struct policy *policy, struct buffer *out,
			     struct error *err);

/* For a workspace that is entered after the policy was read: did a preset depend on its files? */
MUST_CHECK int presets_check_workspace(const struct policy *policy, struct error *err);
