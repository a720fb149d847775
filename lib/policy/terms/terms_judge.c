#include "lib/policy/terms/terms_judge.h"

#include "lib/base/glob.h"
#include "lib/policy/terms/git_names.h"

static bool lists(const struct terms *terms, enum deed_kind kind, struct slice name)
{
	bool is_path = kind != DEED_CALL && kind != DEED_PUSH_OPTION;

	strings_each(pattern, &terms->lists[kind])
		if ((is_path ? glob_matches_path : glob_matches_name)(slice_of(*pattern), name))
			return true;
	return false;
}

static bool is_mcp_method(struct slice method)
{
	return slice_equal(method, SLICE("POST")) || slice_equal(method, SLICE("GET")) ||
	       slice_equal(method, SLICE("DELETE"));
}

struct verdict terms_judge_grant(const struct rule *rule, const struct access *access)
{
	const struct terms *terms = rule->terms;
	struct deed deed = access->deed;
	struct git_request git;

	if (terms->format == BODY_MCP) {
		if (!is_mcp_method(access->method))
			return (struct verdict){ .refusal = REFUSAL_REQUEST };
	} else if (!git_request_parse(access->method, access->path, access->query, &git)) {
		return (struct verdict){ .refusal = REFUSAL_REQUEST };
	} else if (!lists(terms, DEED_NONE, git.repository)) {
		return (struct verdict){ .refusal = REFUSAL_REPOSITORY, .rule = rule };
	} else if (!git.is_push) {
		return (struct verdict){ .rule = rule };
	}
	if (!deed.kind || lists(terms, deed.kind, deed.name))
		return (struct verdict){ .rule = rule, .body = terms->format };
	if (terms_format_of(deed.kind) != terms->format)
		return (struct verdict){ .refusal = REFUSAL_REQUEST };
	return (struct verdict){ .refusal = deed.kind == DEED_CALL	    ? REFUSAL_TOOL
					    : deed.kind == DEED_PUSH_OPTION ? REFUSAL_PUSH_OPTION
									    : REFUSAL_REF,
				 .rule = rule };
}

/* The lowest is the best. */
static unsigned int rank(struct verdict verdict)
{
	if (!verdict.refusal)
		return verdict.body;
	if (!verdict.rule)
		return BODY_MCP + 3;
	return BODY_MCP + (verdict.refusal == REFUSAL_REPOSITORY ? 2 : 1);
}

struct verdict terms_better_grant(struct verdict first, struct verdict second)
{
	return rank(second) < rank(first) ? second : first;
}

static bool mentions_push(struct path_readings *path)
{
	return slice_find(path_reading_loosest(path), SLICE(GIT_PUSH_SERVICE));
}

bool terms_nearly_cover(const struct rule *rule, const struct access *access,
			struct path_readings *path)
{
	struct git_request git;

	if (!slice_equal_nocase(access->method, SLICE("POST")))
		return false;
	if (rule->terms->format == BODY_MCP)
		return rule->path.text && !path_pattern_surely_matches(&rule->path, path) &&
		       path_pattern_may_match(&rule->path, path);
	return !git_request_parse(access->method, access->path, access->query, &git) &&
	       mentions_push(path);
}

static bool may_be_push(const struct terms *terms, struct path_readings *path)
{
	for (size_t i = 0; i < terms->place_count; i++)
		if (path_pattern_may_match(&terms->places[i], path))
			return mentions_push(path);
	return false;
}

/* Some servers ignore letter case, or the spaces around a name. */
static bool forbids(const struct terms *terms, struct deed deed)
{
	struct slice name = slice_head(slice_trim(deed.name), DEED_NAME_MAX);
	char lower[DEED_NAME_MAX];

	for (size_t i = 0; i < name.len; i++)
		lower[i] = ascii_lower(name.at[i]);
	name.at = lower;
	return lists(terms, deed.kind, name) ||
	       (deed.kind == DEED_DELETE && lists(terms, DEED_PUSH, name));
}

struct verdict terms_judge_denial(const struct rule *rule, const struct access *access,
				  struct path_readings *path)
{
	const struct terms *terms = rule->terms;

	if (terms->format == BODY_GIT_PUSH && !may_be_push(terms, path))
		return (struct verdict){ 0 };
	if (access->deed.kind && forbids(terms, access->deed))
		return (struct verdict){ .refusal = REFUSAL_DENY_RULE, .rule = rule };
	return (struct verdict){ .body = terms->format };
}

bool terms_ask_for_body(struct verdict *verdict, enum body_format format)
{
	if (!verdict->body)
		verdict->body = format;
	return !format || verdict->body == format;
}
