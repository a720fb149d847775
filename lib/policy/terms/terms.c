#include "lib/policy/terms/terms.h"

#include "lib/base/alloc.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"

#define PATTERN_OVERHEAD 40

bool deed_name_is_plain(struct slice name)
{
	if (name.len > DEED_NAME_MAX)
		return false;
	while (name.len) {
		uint32_t c;
		size_t len = text_decode_utf8(name, &c);

		if (len == 0 || c < ' ' || (c >= 0x7f && c <= 0x9f))
			return false;
		name = slice_skip(name, len);
	}
	return true;
}

const char *terms_key(enum body_format format)
{
	return format == BODY_MCP ? "mcp" : "git";
}

const char *terms_list_key(enum deed_kind kind)
{
	static const char *const keys[DEED_KINDS] = {
		[DEED_NONE] = "repos",	  [DEED_PUSH] = "push",
		[DEED_DELETE] = "delete", [DEED_PUSH_OPTION] = "push_options",
		[DEED_CALL] = "tools",
	};

	return keys[kind];
}

enum body_format terms_format_of(enum deed_kind kind)
{
	return kind == DEED_CALL ? BODY_MCP : BODY_GIT_PUSH;
}

/* git itself finds x as x, x/.git, x.git and x.git/.git. */
static int add_places(struct terms *terms, const char *repository, struct error *err)
{
	static const char *const endings[] = { "/**", ".git*/**" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		scoped_free char *path = xformat("/%s%s", repository, endings[i]);

		terms->places = xgrow(terms->places, terms->place_count, sizeof(*terms->places));
		if (path_pattern_parse(slice_of(path), &terms->places[terms->place_count++], err) <
		    0)
			return -1;
	}
	return 0;
}

struct terms *terms_copy(const struct terms *terms, bool denies, struct error *err)
{
	struct terms *copy = xalloc(sizeof(*copy));

	copy->format = terms->format;
	for (enum deed_kind kind = 0; kind < DEED_KINDS; kind++) {
		strings_each(pattern, &terms->lists[kind]) {
			char *text = xstrdup(*pattern);

			for (char *c = text; denies && *c; c++)
				*c = ascii_lower(*c);
			strings_adopt(&copy->lists[kind], text);
			if (denies && kind == DEED_NONE && add_places(copy, text, err) < 0) {
				terms_free(copy);
				return NULL;
			}
		}
	}
	return copy;
}

void terms_clear(struct terms *terms)
{
	for (enum deed_kind kind = 0; kind < DEED_KINDS; kind++)
		strings_free(&terms->lists[kind]);
	for (size_t i = 0; i < terms->place_count; i++)
		path_pattern_free(&terms->places[i]);
	free(terms->places);
	*terms = (struct terms){ 0 };
}

void terms_free(struct terms *terms)
{
	if (terms)
		terms_clear(terms);
	free(terms);
}

size_t terms_size(const struct terms *terms)
{
	size_t size = 0;

	for (enum deed_kind kind = 0; terms && kind < DEED_KINDS; kind++)
		strings_each(pattern, &terms->lists[kind])
			size += PATTERN_OVERHEAD + strlen(*pattern);
	for (size_t i = 0; terms && i < terms->place_count; i++)
		size += 3 * (PATTERN_OVERHEAD + strlen(terms->places[i].text));
	return size;
}

/* No pattern holds a comma, and only those of the last list can hold a space. */
void terms_spell(const struct terms *terms, struct buffer *out)
{
	buffer_format(out, " [%s", terms_key(terms->format));
	for (enum deed_kind kind = 0; kind < DEED_KINDS; kind++) {
		if (terms->lists[kind].count)
			buffer_format(out, " %s=", terms_list_key(kind));
		strings_each(pattern, &terms->lists[kind])
			buffer_format(out, "%s%s", *pattern, pattern[1] ? "," : "");
	}
	buffer_add_byte(out, ']');
}

void terms_encode(const struct terms *terms, struct buffer *out)
{
	buffer_add_number(out, 1, terms ? terms->format : BODY_UNREAD);
	for (enum deed_kind kind = 0; terms && kind < DEED_KINDS; kind++)
		strings_encode(&terms->lists[kind], out);
}

bool terms_decode(struct slice *in, struct terms *terms)
{
	uint64_t format;

	if (!cursor_number(in, 1, &format) || format > BODY_MCP)
		return false;
	terms->format = (enum body_format)format;
	for (enum deed_kind kind = 0; format && kind < DEED_KINDS; kind++)
		if (!strings_decode(in, &terms->lists[kind]))
			return false;
	return true;
}
