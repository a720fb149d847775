/* The user's name and e-mail address, so that commits made inside are theirs. */
#pragma once

#include "launch/ns/view.h"

/* Gives a private home a .gitconfig with those two and nothing else. `git_directory` may be NULL.
 */
MUST_CHECK int identity_plan(struct view *view, const char *git_directory, struct error *err);
