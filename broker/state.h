/* What exeat keeps between runs, under $XDG_STATE_HOME/exeat. */
#pragma once

#include "lib/base/error.h"

/* The path of a folder in it ("" for the top), for free(); NULL if the user has no home. */
char *state_path(const char *folder, struct error *err);

/* The same, created for its owner alone if it is missing. */
char *state_make(const char *folder, struct error *err);
