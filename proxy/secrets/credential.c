#include "proxy/secrets/credential.h"

/* A label need only end in one of these, as DB_PASSWORD and accessToken do. */
static const char *const labels[] = { "password", "passwd", "pwd",     "secret",  "token",
				      "auth",	  "apikey", "api_key", "api-key", "authorization" };

/* A mere space may follow these, as in Authorization and .netrc. */
static const char *const schemes[] = { "bearer", "token", "password", "apikey", "api-key" };

static bool is_word_character(char c, const char *also)
{
	c = ascii_lower(c);
	return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c && strchr(also, c));
}

static bool ends_with(struct slice text, const char *end)
{
	size_t len = strlen(end);

	return text.len >= len &&
	       slice_equal_nocase(slice_skip(text, text.len - len), slice_of(end));
}

/* Takes the first that fits off the end of `text`. */
static bool strip(struct slice *text, const char *const *ends, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (ends[i] && ends_with(*text, ends[i])) {
			text->len -= strlen(ends[i]);
			return true;
		}
	}
	return false;
}

static bool strip_gap(struct slice *text)
{
	static const char *const gaps[] = { " ", "\t", "\"", "'", "\\", "[", "+", "%20", "%22" };
	size_t len = text->len;

	while (strip(text, gaps, ARRAY_SIZE(gaps)))
		continue;
	return text->len < len;
}

static bool ends_with_name(struct slice text, const char *name)
{
	return strip(&text, &name, 1) &&
	       (text.len == 0 || !is_word_character(text.at[text.len - 1], ""));
}

static bool ends_with_name_of(struct slice text, const struct secret_policy *secret)
{
	strings_each(name, &secret->headers)
		if (ends_with_name(text, *name))
			return true;
	strings_each(name, &secret->query)
		if (ends_with_name(text, *name))
			return true;
	return ends_with_name(text, secret->name) || ends_with_name(text, secret->inject.header);
}

static bool is_labelled(const struct secret_policy *secret, struct slice before)
{
	static const char *const signs[] = { "=>", ":", "=", ">", "%3a", "%3d" };
	bool has_gap = strip_gap(&before);

	if (!strip(&before, signs, ARRAY_SIZE(signs)))
		return has_gap && strip(&before, schemes, ARRAY_SIZE(schemes));
	strip_gap(&before);
	return strip(&before, labels, ARRAY_SIZE(labels)) ||
	       (secret && ends_with_name_of(before, secret));
}

bool credential_is_plain(const struct secret_policy *secret, struct slice before,
			 struct slice after)
{
	if (after.len && is_word_character(after.at[0], "-_"))
		return false;
	/* The first is the password of a URL. */
	return (ends_with(before, ":") && slice_starts(after, SLICE("@"))) ||
	       is_labelled(secret, before);
}

bool credential_is_base64(const struct secret_policy *secret, struct slice before)
{
	while (before.len && is_word_character(before.at[before.len - 1], "+/-_"))
		before.len--;
	return ends_with(before, "basic ") || is_labelled(secret, before);
}
