#include "broker/git/belongings.h"

#include <fcntl.h>

#include "broker/workspace/git_files.h"
#include "broker/workspace/untrusted.h"
#include "launch/ns/toolchains.h"
#include "launch/ns/tree.h"
#include "lib/base/alloc.h"

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"
/* A program, and the script that it may be the interpreter of. */
#define COMMAND_WORDS 2

static const char *const desktop_programs[] = {
	"code", "code-insiders", "codium",	"cursor", "zed",
	"subl", "idea",		 "gedit",	"kate",	  "kwrite",
	"gvim", "meld",		 "emacsclient", "kdiff3", "gnome-text-editor",
	NULL,
};

char *belongings_new_place(struct belongings *belongings)
{
	return xformat(BELONGINGS_DIRECTORY "/%zu", ++belongings->files);
}

int belongings_put(struct belongings *belongings, const char *place, struct slice contents,
		   struct error *err)
{
	belongings->bytes += contents.len;
	if (belongings->bytes > BELONGINGS_BYTES_MAX)
		return error_set(err, "they and their files take more than %zu MiB; remove some",
				 BELONGINGS_BYTES_MAX >> 20);
	view_add_public_file(belongings->view, place, contents);
	return 0;
}

static int check_trail(const struct view *view, const char *path, const struct trail *trail,
		       struct error *err)
{
	if (view_shows(view, trail->end) || !toolchains_distrusts(view, trail))
		return 0;
	return error_set(err,
			 "a link that a workload could have made leads %s to %s; if that is meant, "
			 "name the target in the settings, or share it with --read",
			 path, trail->end);
}

int belongings_bring_file(struct belongings *belongings, const char *path, char **place,
			  struct error *err)
{
	scoped_buffer struct buffer contents = { 0 };
	scoped_trail struct trail trail = { 0 };

	*place = NULL;
	trail_follow(path, &trail);
	if (!trail.exists)
		return 0;
	if (check_trail(belongings->view, path, &trail, err) < 0)
		return -1;
	if (view_shows(belongings->view, trail.end)) {
		*place = take_pointer(&trail.end);
		return 0;
	}
	if (untrusted_read(AT_FDCWD, trail.end, BELONGINGS_BYTES_MAX, &contents) < 0)
		return errno == EINVAL || errno == EACCES
			       ? 0
			       : error_errno(err, "cannot read %s", path);
	*place = belongings_new_place(belongings);
	return belongings_put(belongings, *place, buffer_slice(&contents), err);
}

/* The host's system has no business in a foreign one. */
static bool fits(const struct view *view, const char *path)
{
	return !view->root || pathname_within(path, view->callers_home);
}

static void show(struct view *view, const struct trail *trail)
{
	view_mirror(view, view_shows(view, trail->end) ? STEP_LINK : STEP_READ, trail);
}

/* File by file, because hooks are often links, and may lie beside git's credentials. */
static int show_entries(struct belongings *belongings, const char *path, struct error *err)
{
	scoped_dir DIR *directory = opendir(path);
	scoped_trail struct trail trail = { 0 };

	for (const struct dirent *entry; directory && (entry = untrusted_next(directory));) {
		scoped_free char *child = pathname_join(path, entry->d_name);

		if (++belongings->entries > BELONGINGS_ENTRIES_MAX)
			return error_set(err,
					 "their hooks and templates have more than %d files; share "
					 "their directories with --read",
					 BELONGINGS_ENTRIES_MAX);
		trail_follow(child, &trail);
		if (!trail.exists || !fits(belongings->view, trail.end) ||
		    git_key_matches_any(
			    entry->d_name,
			    (const char *const[]){ ".*", "config", "credentials", NULL }))
			continue;
		if (check_trail(belongings->view, child, &trail, err) < 0)
			return -1;
		if (!trail.is_directory || view_shows(belongings->view, trail.end))
			show(belongings->view, &trail);
		else if (show_entries(belongings, child, err) < 0)
			return -1;
	}
	return 0;
}

int belongings_bring_directory(struct belongings *belongings, const char *path, char **place,
			       struct error *err)
{
	scoped_trail struct trail trail = { 0 };

	*place = NULL;
	trail_follow(path, &trail);
	if (!trail.is_directory)
		return 0;
	if (!view_shows(belongings->view, trail.end)) {
		if (!fits(belongings->view, trail.end))
			return 0;
		if (check_trail(belongings->view, path, &trail, err) < 0 ||
		    show_entries(belongings, trail.end, err) < 0)
			return -1;
	}
	*place = take_pointer(&trail.end);
	return 0;
}

/* The next word of a command, less quotes and with the home spelled out, for free(). */
static char *take_word(const struct view *view, const char **command)
{
	scoped_buffer struct buffer word = { 0 };
	struct slice rest, first;
	char quote = '\0';

	for (*command += strspn(*command, " \t!"); **command; ++*command) {
		if (!quote && strchr(" \t;|&", **command))
			break;
		if (quote ? **command == quote : strchr("\"'", **command) != NULL)
			quote = (char)(quote ? '\0' : **command);
		else
			buffer_add_byte(&word, **command);
	}
	rest = buffer_slice(&word);
	if (slice_cut(&rest, '/', &first) &&
	    (slice_equal(first, SLICE("~")) || slice_equal(first, SLICE("$HOME"))))
		return xformat("%s/%.*s", view->home, SLICE_ARGS(rest));
	return slice_dup(buffer_slice(&word));
}

void belongings_bring_programs(struct belongings *belongings, const char *command)
{
	struct view *view = belongings->view;
	scoped_trail struct trail trail = { 0 };

	for (int i = 0; i < COMMAND_WORDS; i++) {
		scoped_free char *word = take_word(view, &command);
		struct stat status;

		if (word[0] != '/' || !fits(view, word))
			continue;
		trail_follow(word, &trail);
		if (trail.exists && stat(trail.end, &status) == 0 && S_ISREG(status.st_mode) &&
		    (status.st_mode & S_IXUSR) && fits(view, trail.end) &&
		    !toolchains_distrusts(view, &trail) &&
		    ++belongings->entries <= BELONGINGS_ENTRIES_MAX)
			show(view, &trail);
	}
}

static bool is_there(const struct view *view, const char *path)
{
	scoped_free char *end = access(path, X_OK) == 0 ? git_resolve("/", path) : NULL;

	return (end && view_shows(view, end)) || (view->root && tree_has(view, path));
}

bool belongings_can_run(const struct view *view, const char *command)
{
	scoped_free char *program = take_word(view, &command);
	scoped_free char *search =
		xstrdup(view->root || !getenv("PATH") ? USUAL_PATH : getenv("PATH"));
	char *rest = search;

	if (strchr(program, '=') && program[0] != '/')
		return belongings_can_run(view, command);
	if (git_key_matches_any(pathname_last(program), desktop_programs))
		return false;
	if (program[0] == '/')
		return is_there(view, program);
	/* Only a shell could tell what these come to. */
	if (strpbrk(program, "/$(:") || !program[0])
		return true;
	for (const char *directory; (directory = strsep(&rest, ":"));) {
		scoped_free char *path = pathname_join(directory, program);

		if (directory[0] == '/' && is_there(view, path))
			return true;
	}
	return false;
}
