/* Which changes to a repository's configuration cannot make the host's git run a program. */
#pragma once

#include "broker/workspace/git_config.h"
#include "lib/base/strings.h"

/* Fails, naming a key, unless every change is harmless. Adds new remotes' URLs to `new_urls`. */
MUST_CHECK int config_change_judge(const struct git_config *before, const struct git_config *after,
				   struct strings *new_urls, struct error *err);
