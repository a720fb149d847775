#include "broker/workspace/git_links.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#include "broker/workspace/findings.h"
#include "broker/workspace/git_files.h"
#include "broker/workspace/untrusted.h"
#include "lib/base/alloc.h"
#include "lib/base/random.h"

#define ASIDE "link.moved-"
#define RANDOM_LEN 8

/* Any other may be a working tree, whose links are its own business. */
static const char *const written_by_git[] = {
	"/objects",	 "/refs",	  "/reftable",	"/logs",
	"/info",	 "/modules",	  "/worktrees", "/rr-cache",
	"/rebase-merge", "/rebase-apply", "/sequencer", "/NOTES_MERGE_WORKTREE",
	"/svn",		 "/lfs",
};

/* Large, and written only by renaming files to their hashes, which follows no link. */
static const char *const stores[] = { "/objects/[0-9a-f][0-9a-f]", "/lfs/objects" };

struct walk {
	struct git_links *links;
	const char *top;
	bool complete;
};

static bool is_recent(const struct walk *walk, const char *path)
{
	return untrusted_changed_since(path, walk->links->began);
}

static bool is_left_out(const struct walk *walk, const char *path)
{
	const char *rest = pathname_within(path, walk->top);

	for (size_t i = 0; i < ARRAY_SIZE(stores); i++)
		if (fnmatch(stores[i], rest, FNM_PATHNAME) == 0)
			return true;
	if (pathname_within(rest, "/modules") || pathname_within(rest, "/worktrees"))
		return git_is_directory(path);
	for (size_t i = 0; i < ARRAY_SIZE(written_by_git); i++)
		if (pathname_within(rest, written_by_git[i]))
			return false;
	return true;
}

/* What core.preferSymlinkRefs makes: git takes it for the name of a ref, and not for a path. */
static bool is_symbolic_ref(const char *path)
{
	scoped_free char *target = pathname_read_link(path);

	return strcmp(pathname_last(path), "HEAD") == 0 && target &&
	       slice_starts(slice_of(target), SLICE("refs/heads/")) && !strstr(target, "..") &&
	       !strstr(path, "/logs/");
}

/* To the top, because in refs and logs any name may come to be a branch's. */
static int move(const struct walk *walk, const char *path, const char *aside)
{
	scoped_free char *parent = pathname_parent(path);
	scoped_fd int from = open_without_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	scoped_fd int to = open_without_links(AT_FDCWD, walk->top, O_PATH | O_DIRECTORY, 0);

	return from < 0 || to < 0 ? -1 : untrusted_move(from, pathname_last(path), to, aside);
}

static void check_link(struct walk *walk, const char *path, bool may_have_moved)
{
	struct git_links *links = walk->links;
	char aside[sizeof(ASIDE) + RANDOM_LEN] = ASIDE;
	bool is_new = is_recent(walk, path), moved;

	if (!(is_new || may_have_moved) || is_symbolic_ref(path))
		return;
	random_text(aside + strlen(ASIDE), RANDOM_LEN, ALPHABET_ALPHANUMERIC);
	moved = is_new && move(walk, path, aside) == 0;
	if (links->found++ >= GIT_LINKS_NAMED_MAX)
		walk->complete = false;
	else if (moved)
		findings_warn(links->setup, "git-link-moved", path,
			      "git would have written through this new link, which is now %s/%s",
			      walk->top, aside);
	else
		findings_warn(links->setup, "git-link", path,
			      "git may write through this link; remove it unless you made it");
}

/* The depth is bounded by PATH_MAX, and no descriptor is held on the way down. */
static void search(struct walk *walk, const char *path, bool may_have_moved)
{
	scoped_dir DIR *directory = untrusted_list(AT_FDCWD, path);
	scoped_strings struct strings links = { 0 };
	scoped_strings struct strings children = { 0 };

	if (!directory && errno != ENOENT)
		walk->complete = false;
	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		if (walk->links->entries++ >= GIT_LINK_ENTRIES_MAX) {
			walk->complete = false;
			break;
		}
		if (entry->d_type == DT_LNK || entry->d_type == DT_DIR)
			strings_adopt(entry->d_type == DT_LNK ? &links : &children,
				      pathname_join(path, entry->d_name));
	}
	close_dir(&directory);
	directory = NULL;
	strings_each(link, &links)
		check_link(walk, *link, may_have_moved);
	strings_each(child, &children)
		if (!is_left_out(walk, *child))
			search(walk, *child, may_have_moved || is_recent(walk, *child));
}

bool git_links_clear(struct git_links *links, const char *git_directory)
{
	struct walk walk = { .links = links, .top = git_directory, .complete = true };

	search(&walk, git_directory, false);
	return walk.complete;
}
