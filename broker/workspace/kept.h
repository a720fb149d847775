/*
 * files.state: what is kept between runs in one workspace. A directory is mounted. A file is copied
 * in and out, because programs save files by renaming, which a mount would refuse.
 */
#pragma once

#include "broker/workspace/setup.h"

#define KEPT_FILE_MAX ((size_t)64 << 20)

struct kept {
	char *folder;	      /* this workspace's */
	struct strings files; /* their places inside */
};

MUST_CHECK int kept_plan(struct kept *kept, const struct workspace_setup *setup, struct error *err);
MUST_CHECK int kept_copy_in(const struct kept *kept, const struct workspace_setup *setup,
			    struct error *err);
void kept_copy_out(const struct kept *kept, const struct workspace_setup *setup);
void kept_free(struct kept *kept);
