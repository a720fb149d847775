/*
 * Matching tracks every place in the pattern that the path so far could have reached. Nothing is
 * retried, so the time is at most the product of the two lengths.
 */
#include "lib/policy/path_pattern.h"

#include "lib/base/alloc.h"

/* Stands for %2F in a decoded path, where it may or may not separate. No plain path holds it. */
#define SOFT_SLASH '\1'

#define WORD_BITS 64

/* Offsets into a pattern, up to its end. A decoded pattern has gained a final slash. */
struct places {
	uint64_t words[(PATH_PATTERN_MAX + 1) / WORD_BITS + 1];
};

static bool places_have(const struct places *places, size_t at)
{
	return places->words[at / WORD_BITS] >> (at % WORD_BITS) & 1;
}

static void places_unite(struct places *places, const struct places *more)
{
	for (size_t i = 0; i < ARRAY_SIZE(places->words); i++)
		places->words[i] |= more->words[i];
}

/* Adds a place, and those after it that can be reached by matching nothing. */
static void reach(struct places *places, struct slice pattern, size_t at)
{
	while (!places_have(places, at)) {
		struct slice rest = slice_skip(pattern, at);

		places->words[at / WORD_BITS] |= UINT64_C(1) << (at % WORD_BITS);
		if (slice_equal(rest, SLICE("/**")) || slice_starts(rest, SLICE("/**/")))
			at += strlen("/**");
		else if (slice_starts(rest, SLICE("*")))
			at++;
	}
}

/* Follows one character of the path from one place. */
typedef void step_function(struct slice pattern, size_t at, unsigned int c, struct places *next);

static void step_exactly(struct slice pattern, size_t at, unsigned int c, struct places *next)
{
	struct slice rest = slice_skip(pattern, at);

	if (slice_starts(rest, SLICE("*"))) {
		if ((c & ~PATH_ESCAPED) != '/' || slice_starts(rest, SLICE("**")))
			reach(next, pattern, at);
	} else if (rest.len && path_take_character(&rest) == c) {
		reach(next, pattern, pattern.len - rest.len);
	}
}

static void step_loosely(struct slice pattern, size_t at, unsigned int c, struct places *next)
{
	if (c == SOFT_SLASH) {
		step_exactly(pattern, at, c, next);
		c = '/';
	}
	if (c == '/' && at > 0 && pattern.at[at - 1] == '/')
		reach(next, pattern, at);
	step_exactly(pattern, at, c, next);
}

/* Returns false when no place is left. */
static bool advance(struct places *places, struct slice pattern, unsigned int c,
		    step_function *step)
{
	struct places next = { 0 };
	bool alive = false;

	for (size_t i = 0; i <= pattern.len / WORD_BITS; i++) {
		for (uint64_t word = places->words[i]; word; word &= word - 1)
			step(pattern, i * WORD_BITS + (size_t)__builtin_ctzll(word), c, &next);
		alive = alive || next.words[i];
	}
	*places = next;
	return alive;
}

static bool matches_exactly(struct slice pattern, struct slice path)
{
	struct places places = { 0 };

	reach(&places, pattern, 0);
	while (path.len)
		if (!advance(&places, pattern, path_take_character(&path), step_exactly))
			return false;
	return places_have(&places, pattern.len);
}

static bool matches_loosely(struct slice pattern, struct slice path)
{
	/* Where a server that drops ;parameters would carry on from, at the next slash. */
	struct places before_parameters = { 0 }, places = { 0 };

	reach(&places, pattern, 0);
	for (size_t i = 0; i < path.len; i++) {
		uint8_t c = (uint8_t)path.at[i];

		if (c == ';')
			places_unite(&before_parameters, &places);
		if (c == '/' || c == SOFT_SLASH)
			places_unite(&places, &before_parameters);
		if (c == '/')
			before_parameters = (struct places){ 0 };
		if (!advance(&places, pattern, c, step_loosely) && c == '/')
			return false;
	}
	return places_have(&places, pattern.len);
}

bool path_pattern_surely_matches(const struct path_pattern *pattern, struct path_readings *path)
{
	if (!matches_exactly(slice_of(pattern->text), path->canonical))
		return false;
	if (path->tidy.len == 0)
		path_tidy(path->canonical, &path->tidy);
	return path->tidy.len == path->canonical.len ||
	       matches_exactly(slice_of(pattern->tidy), buffer_slice(&path->tidy));
}

bool path_pattern_may_match(const struct path_pattern *pattern, struct path_readings *path)
{
	if (path->decoded.len == 0) {
		path_decode(path->canonical, SOFT_SLASH, &path->decoded);
		buffer_add_byte(&path->decoded, '/');
	}
	return matches_loosely(slice_of(pattern->decoded), buffer_slice(&path->decoded));
}

bool path_pattern_covers(const struct path_pattern *wide, const struct path_pattern *narrow)
{
	struct slice outer = slice_of(wide->text), inner = slice_of(narrow->text);

	if (!wide->text || slice_equal(outer, inner))
		return true;
	return slice_ends(outer, SLICE("/**")) &&
	       slice_starts(inner, slice_head(outer, outer.len - strlen("**")));
}

/* Ends in one slash, as the decoded path does, so that a final slash makes no difference. */
static char *decode_pattern(struct slice canonical)
{
	scoped_buffer struct buffer decoded = { 0 };
	scoped_buffer struct buffer tidy = { 0 };

	path_decode(canonical, '/', &decoded);
	buffer_add_byte(&decoded, '/');
	path_tidy(buffer_slice(&decoded), &tidy);
	return slice_dup(buffer_slice(&tidy));
}

int path_pattern_parse(struct slice text, struct path_pattern *pattern, struct error *err)
{
	scoped_buffer struct buffer canonical = { 0 };
	scoped_buffer struct buffer tidy = { 0 };
	enum path_form form = path_canonicalize(text, &canonical);

	if (canonical.len > PATH_PATTERN_MAX)
		return error_set(err, "the path is over %d bytes long; shorten it with **",
				 PATH_PATTERN_MAX);
	if (!slice_starts(text, SLICE("/")))
		return error_set(err, "a path starts with a slash; write /%.*s", SLICE_ARGS(text));
	if (slice_find(text, SLICE("?")) || slice_find(text, SLICE("#")))
		return error_set(err, "rules do not see a query or a fragment; "
				      "end the path before the ? or #");
	if (form != PATH_PLAIN)
		return error_set(err,
				 "servers disagree on what %.*s names, so no request can match it; "
				 "remove dot segments and backslashes, and write a space as %%20 "
				 "and a percent sign as %%25",
				 SLICE_ARGS(text));
	path_tidy(buffer_slice(&canonical), &tidy);
	pattern->text = slice_dup(buffer_slice(&canonical));
	pattern->tidy = slice_dup(buffer_slice(&tidy));
	pattern->decoded = decode_pattern(buffer_slice(&canonical));
	return 0;
}

void path_pattern_free(struct path_pattern *pattern)
{
	free(pattern->text);
	free(pattern->tidy);
	free(pattern->decoded);
}

void path_readings_free(struct path_readings *path)
{
	buffer_free(&path->tidy);
	buffer_free(&path->decoded);
}
