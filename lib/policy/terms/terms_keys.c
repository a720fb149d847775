#include "lib/policy/terms/terms_keys.h"

#include "lib/base/text.h"
#include "lib/policy/terms/git_names.h"
#include "lib/policy/values.h"

static bool has_stray_stars(struct slice pattern)
{
	for (struct slice name; pattern.len;) {
		slice_cut(&pattern, '/', &name);
		if (slice_find(name, SLICE("**")) && name.len != strlen("**"))
			return true;
	}
	return false;
}

static int add_pattern(struct reader *reader, struct slice pattern, enum deed_kind kind,
		       struct terms *terms)
{
	bool is_path = kind != DEED_CALL && kind != DEED_PUSH_OPTION;

	if (pattern.len == 0 || !deed_name_is_plain(pattern))
		return error_set(reader->err,
				 "a pattern has 1 to %d bytes and no control characters; write "
				 "\"*\" for any name",
				 DEED_NAME_MAX);
	if (slice_find(pattern, SLICE(",")))
		return error_set(reader->err, "a pattern cannot hold a comma; write a list like "
					      "[a, b], or put * in the comma's place");
	if (is_path && has_stray_stars(pattern))
		return error_set(reader->err,
				 "** stands for whole names, as in a/** or a/**/z; within one, "
				 "write *");
	strings_adopt(&terms->lists[kind], slice_dup(pattern));
	return value_count_entry(reader);
}

static int read_repository(struct reader *reader, const char *text, void *terms)
{
	scoped_buffer struct buffer path = { 0 };
	scoped_buffer struct buffer canonical = { 0 };
	struct slice name;
	enum path_form form;

	buffer_format(&path, "%s%s", *text == '/' ? "" : "/", text);
	form = path_canonicalize(buffer_slice(&path), &canonical);
	name = git_repository_name(buffer_slice(&canonical));
	/* The text is not repeated: a pasted URL may hold a password. */
	if (form != PATH_PLAIN || (!git_is_repository(name, true) && !strchr(text, ',')) ||
	    strchr(text, ':'))
		return error_set(reader->err,
				 "this is not a repository; write the path of its URL without the "
				 "host, like acme/tool or acme/*, and a space as %%20");
	return add_pattern(reader, name, DEED_NONE, terms);
}

static int add_ref(struct reader *reader, const char *text, enum deed_kind kind, void *terms)
{
	if (!git_is_ref(slice_of(text), true) && !strchr(text, ','))
		return error_set(reader->err,
				 "'%.64s' is not the full name of a ref; write it like "
				 "refs/heads/main, refs/heads/agent/** or refs/tags/v*",
				 text);
	return add_pattern(reader, slice_of(text), kind, terms);
}

static int read_push(struct reader *reader, const char *text, void *terms)
{
	return add_ref(reader, text, DEED_PUSH, terms);
}

static int read_delete(struct reader *reader, const char *text, void *terms)
{
	return add_ref(reader, text, DEED_DELETE, terms);
}

static int read_push_option(struct reader *reader, const char *text, void *terms)
{
	return add_pattern(reader, slice_of(text), DEED_PUSH_OPTION, terms);
}

static int read_tool(struct reader *reader, const char *text, void *terms)
{
	return add_pattern(reader, slice_of(text), DEED_CALL, terms);
}

static const struct key git_keys[] = {
	{ "repos", .each = read_repository },
	{ "push", .each = read_push },
	{ "delete", .each = read_delete },
	{ "push_options", .each = read_push_option },
	{ 0 },
};

static const struct key mcp_keys[] = {
	{ "tools", .each = read_tool },
	{ 0 },
};

static int check_company(const struct rule_draft *draft, enum body_format format, struct error *err)
{
	if (draft->role == ROLE_SECRET)
		return error_set(err, "a secret's host cannot have '%s'; put it on the allow rule",
				 terms_key(format));
	if (draft->terms.format)
		return error_set(err, "a rule has 'git' or 'mcp', not both; make it two rules");
	if (draft->methods.count)
		return error_set(err, "'%s' says which methods pass; remove the rule's own",
				 terms_key(format));
	return 0;
}

static bool names_a_deed(const struct terms *terms)
{
	for (enum deed_kind kind = DEED_NONE + 1; kind < DEED_KINDS; kind++)
		if (terms->lists[kind].count)
			return true;
	return false;
}

int terms_read(struct reader *reader, const struct node *map, enum body_format format,
	       struct rule_draft *draft)
{
	struct terms *terms = &draft->terms;

	if (check_company(draft, format, reader->err) < 0 ||
	    read_keys(reader, map, format == BODY_MCP ? mcp_keys : git_keys, terms) < 0)
		return -1;
	terms->format = format;
	reader->at = map->position;
	if (format == BODY_GIT_PUSH && terms->lists[DEED_NONE].count == 0)
		return error_set(reader->err, "'git' names no repository; add repos: [acme/tool], "
					      "or [\"**\"] for all");
	if (format == BODY_MCP && !map->first)
		return error_set(reader->err, "'mcp' names no tools; add tools: [NAME], or "
					      "[\"*\"] for all, or [] for none");
	if (draft->role == ROLE_DENY && !names_a_deed(terms))
		return error_set(reader->err,
				 "this denies nothing; name %s, or deny a path without '%s'",
				 format == BODY_MCP ? "tools" : "refs under push or delete",
				 terms_key(format));
	return 0;
}

void terms_print(const struct terms *terms, struct buffer *yaml)
{
	const char *separator = "";

	buffer_format(yaml, "%s: {", terms_key(terms->format));
	for (enum deed_kind kind = 0; kind < DEED_KINDS; kind++) {
		if (terms_format_of(kind) != terms->format ||
		    (terms->lists[kind].count == 0 && kind != DEED_CALL))
			continue;
		buffer_format(yaml, "%s%s: [", separator, terms_list_key(kind));
		strings_each(pattern, &terms->lists[kind]) {
			text_add_json(yaml, slice_of(*pattern));
			buffer_add_text(yaml, pattern[1] ? ", " : "");
		}
		buffer_add_byte(yaml, ']');
		separator = ", ";
	}
	buffer_add_byte(yaml, '}');
}
