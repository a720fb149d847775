#include "broker/workspace/commondir.h"

#include <fcntl.h>

#include "broker/workspace/findings.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"
#include "lib/base/random.h"

#define NAME "commondir"
#define ASIDE NAME ".moved-"
#define RANDOM_LEN 8

void commondir_report_old(const struct workspace_setup *setup, const struct guard *guard)
{
	strings_each(directory, &guard->git_directories) {
		scoped_free char *file = pathname_join(*directory, NAME);
		scoped_free char *parent = pathname_parent(*directory);

		if (strings_contain(&guard->frozen, file) &&
		    strcmp(pathname_last(parent), "worktrees") != 0)
			findings_warn(setup, "commondir-found", file,
				      "it gives git another directory's hooks and configuration; "
				      "remove it unless you made it");
	}
}

static int check(const struct workspace_setup *setup, const struct guard *guard, const char *path,
		 struct error *err)
{
	scoped_free char *file = pathname_join(path, NAME);
	scoped_fd int directory = -1;
	char aside[sizeof(ASIDE) + RANDOM_LEN] = ASIDE;

	if (!strings_contain(&guard->absent, file))
		return 0;
	random_text(aside + strlen(ASIDE), RANDOM_LEN, ALPHABET_ALPHANUMERIC);
	directory = open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	if (directory >= 0 && untrusted_move(directory, NAME, directory, aside) == 0)
		findings_warn(
			setup, "commondir-moved", file,
			"it would have given git another directory's hooks and configuration, "
			"and is now called %s",
			aside);
	else if (errno != ENOENT)
		return error_errno(err,
				   "do not run git here before you have looked for %s, which "
				   "cannot be moved aside",
				   file);
	return 0;
}

int commondir_move_aside(const struct workspace_setup *setup, const struct guard *guard,
			 struct error *err)
{
	int result = 0;

	strings_each(directory, &guard->git_directories)
		if (check(setup, guard, *directory, err) < 0)
			result = -1;
	return result;
}
