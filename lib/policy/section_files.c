#include "lib/base/alloc.h"
#include "lib/policy/created_files.h"
#include "lib/policy/sections.h"
#include "lib/policy/values.h"

static const char *place_of(const struct file_grant *grant)
{
	return grant->destination ? grant->destination : grant->source;
}

/* Takes over the grant's strings if it is a new one. */
static int merge_grant(struct files_policy *files, struct file_grant *grant, struct error *err)
{
	for (size_t i = 0; i < files->grant_count; i++) {
		struct file_grant *earlier = &files->grants[i];

		if (strcmp(place_of(earlier), place_of(grant)) != 0)
			continue;
		if (strcmp(earlier->source, grant->source) != 0)
			return error_set(err, "both %s and %s would appear at %s; move one of them",
					 earlier->source, grant->source, place_of(grant));
		earlier->writable |= grant->writable;
		return 0;
	}
	files->grants = xgrow(files->grants, files->grant_count, sizeof(*grant));
	files->grants[files->grant_count++] = *grant;
	*grant = (struct file_grant){ 0 };
	return 0;
}

static int refuse_pattern(struct reader *reader, const char *text)
{
	if (strchr(text, '*'))
		return error_set(reader->err,
				 "* is not expanded in paths; name each file, or its directory");
	return 0;
}

static int parse_grant(struct reader *reader, const char *text, struct file_grant *grant)
{
	struct slice destination = slice_of(text), source;
	bool moved = slice_cut(&destination, ':', &source);

	if (slice_find(destination, SLICE(":")) || slice_equal(destination, SLICE("ro")) ||
	    slice_equal(destination, SLICE("rw")))
		return error_set(reader->err, "a grant has no options; write PATH or PATH:DEST, "
					      "and choose between read and write");
	/* A file's paths belong to the workspace; a flag's are what the shell completed. */
	grant->source =
		reader->file ? value_path(reader, source) : value_absolute_path(reader, source);
	if (!grant->source)
		return -1;
	if (moved)
		grant->destination = value_path(reader, destination);
	return moved && !grant->destination ? -1 : 0;
}

static int add_grant(struct reader *reader, const char *text, struct policy *policy, bool writable)
{
	struct file_grant grant = { .writable = writable };
	bool failed = refuse_pattern(reader, text) < 0 || value_count_entry(reader) < 0 ||
		      parse_grant(reader, text, &grant) < 0 ||
		      merge_grant(&policy->files, &grant, reader->err) < 0;

	free(grant.source);
	free(grant.destination);
	return failed ? -1 : 0;
}

static void print_grants(struct printer *printer, const struct policy *policy, bool writable)
{
	for (size_t i = 0; i < policy->files.grant_count; i++) {
		const struct file_grant *grant = &policy->files.grants[i];
		scoped_buffer struct buffer text = { 0 };

		if (grant->writable != writable)
			continue;
		buffer_add_text(&text, grant->source);
		if (grant->destination)
			buffer_format(&text, ":%s", grant->destination);
		print_item(printer, buffer_text(&text));
	}
}

int files_add_read(struct reader *reader, const char *text, void *policy)
{
	return add_grant(reader, text, policy, false);
}

static void print_read(struct printer *printer, const void *policy)
{
	print_grants(printer, policy, false);
}

int files_add_write(struct reader *reader, const char *text, void *policy)
{
	return add_grant(reader, text, policy, true);
}

static void print_write(struct printer *printer, const void *policy)
{
	print_grants(printer, policy, true);
}

static int add_plain_path(struct reader *reader, const char *text, struct strings *list)
{
	return refuse_pattern(reader, text) < 0 ? -1 : value_add_path(reader, text, list);
}

static int read_hide(struct reader *reader, const char *text, void *policy)
{
	struct strings *hide = &((struct policy *)policy)->files.hide;
	const char *home = getenv("HOME");
	scoped_free char *under_home = NULL;

	if (add_plain_path(reader, text, hide) < 0)
		return -1;
	if (!reader->policy->reads_floor || text[0] != '~' || !home || home[0] != '/')
		return 0;
	/* The floor's ~ is the account's home, but programs keep their files under HOME. */
	under_home = xformat("%s%s", home, text + 1);
	return value_add_path(reader, under_home, hide);
}

static int read_state(struct reader *reader, const char *text, void *policy)
{
	return add_plain_path(reader, text, &((struct policy *)policy)->files.state);
}

static void print_state(struct printer *printer, const void *policy)
{
	print_items(printer, &((const struct policy *)policy)->files.state);
}

static int read_brokered(struct reader *reader, const char *text, void *policy)
{
	return value_add_path(reader, text, &((struct policy *)policy)->files.brokered);
}

static void print_brokered(struct printer *printer, const void *policy)
{
	print_items(printer, &((const struct policy *)policy)->files.brokered);
}

static void print_hide(struct printer *printer, const void *policy)
{
	print_items(printer, &((const struct policy *)policy)->files.hide);
}

static int read_checkpoint(struct reader *reader, const char *text, void *policy)
{
	return value_bool(reader, text, &((struct policy *)policy)->files.checkpoint);
}

static void print_checkpoint(struct printer *printer, const void *policy)
{
	if (((const struct policy *)policy)->files.checkpoint)
		print_word(printer, "true");
}

const struct key files_keys[] = {
	{ "read", .each = files_add_read, .print = print_read },
	{ "write", .each = files_add_write, .print = print_write },
	{ "create", .node = created_files_read, .print = created_files_print },
	{ "hide", .each = read_hide, .print = print_hide },
	{ "state", .each = read_state, .print = print_state },
	{ "brokered", .each = read_brokered, .print = print_brokered },
	{ "checkpoint", .text = read_checkpoint, .print = print_checkpoint },
	{ 0 },
};

void files_free(struct files_policy *files)
{
	for (size_t i = 0; i < files->grant_count; i++) {
		free(files->grants[i].source);
		free(files->grants[i].destination);
	}
	free(files->grants);
	strings_free(&files->create);
	strings_free(&files->hide);
	strings_free(&files->state);
	strings_free(&files->brokered);
}
