/* What a repository's history held at the launch, whatever the workload has done to it since. */
#pragma once

#include "broker/workspace/version.h"

enum history_answer {
	HISTORY_LACKS, /* or cannot be read, or lies beyond the ceiling */
	HISTORY_HOLDS,
	HISTORY_UNDECIDED, /* the time ran out; asking again goes on from there */
};

/*
 * Notes where the refs of a git directory, a linked worktree's too, point now. This is cheap, and
 * no object is read before the first question.
 */
struct history *history_open(const char *git_directory);

/* Did one of those commits, or an ancestor, have this at `path`, from the top of the tree? */
enum history_answer history_holds(struct history *history, const char *path,
				  const struct version *version, uint64_t timeout_ms);

/* NULL is ignored. */
void history_free(struct history *history);
