#include "lib/audit/redact.h"

#include <ctype.h>

#define TOKEN_TAIL_MIN 16
#define NAME_KEPT_MAX 32

/* What has been seen says what the next word is. */
enum expectation {
	EXPECT_ANYTHING,
	EXPECT_CREDENTIAL,
	EXPECT_LOGIN, /* USER:PASSWORD */
};

static bool is_among(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || is_among(c, "_-.");
}

static bool is_one_of(struct slice word, const char *const *list)
{
	for (; *list; list++)
		if (slice_equal_nocase(word, slice_of(*list)))
			return true;
	return false;
}

/* By its ending, so that --token-file and max_tokens are left alone. */
static bool names_credential(struct slice name)
{
	static const char *const endings[] = {
		"password",  "passwd",	   "passphrase",  "secret",	"token",	 "apikey",
		"accesskey", "secretkey",  "privatekey",  "credential", "authorization", "cookie",
		"signature", "authbearer", "auth2bearer", NULL,
	};
	static const char *const whole[] = { "pass", "sig", "auth", NULL };
	char letters[NAME_KEPT_MAX];
	struct slice plain = { letters, 0 };

	name = slice_skip(name, name.len - size_min(name.len, sizeof(letters)));
	for (size_t i = 0; i < name.len; i++)
		if (isalnum((unsigned char)name.at[i]))
			letters[plain.len++] = ascii_lower(name.at[i]);
	for (const char *const *ending = endings; *ending; ending++)
		if (slice_ends(plain, slice_of(*ending)))
			return true;
	return is_one_of(plain, whole) || slice_ends(name, SLICE("_PASS"));
}

static size_t known_prefix_len(struct slice word)
{
	static const char *const prefixes[] = { "ghp_",	    "gho_",	   "ghu_",   "ghs_",
						"ghr_",	    "github_pat_", "glpat-", "sk-",
						"sk_live_", "xoxb-",	   "xoxp-",  "xapp-",
						"npm_",	    "pypi-",	   "hf_",    "AIza",
						"hvs.",	    "eyJ" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t len = strlen(prefixes[i]);
		bool has_digit = false;

		if (!slice_starts(word, slice_of(prefixes[i])) || word.len < len + TOKEN_TAIL_MIN)
			continue;
		/* npm_config_registry is no token. */
		for (size_t j = len; j < word.len; j++)
			has_digit |= isdigit((unsigned char)word.at[j]) != 0;
		return has_digit ? len : 0;
	}
	return 0;
}

static size_t span(struct slice text, bool (*belongs)(char c))
{
	size_t len = 0;

	while (len < text.len && belongs(text.at[len]))
		len++;
	return len;
}

static bool is_visible(char c)
{
	return (unsigned char)c > ' ';
}

static bool is_value_character(char c)
{
	return is_visible(c) && !is_among(c, "\"'`;&|<>()\\");
}

static bool is_padding(char c)
{
	return is_among(c, " \t\"'\\");
}

static void copy(struct slice *rest, size_t len, struct buffer *out)
{
	buffer_add(out, slice_head(*rest, len));
	*rest = slice_skip(*rest, len);
}

static void conceal(struct slice *rest, size_t len, struct buffer *out)
{
	if (len)
		buffer_add_text(out, REDACTED);
	*rest = slice_skip(*rest, len);
}

static void take_expected(struct slice *rest, enum expectation expected, struct buffer *out)
{
	static const char *const schemes[] = { "bearer", "basic", "token", NULL };
	struct slice value, user;

	copy(rest, span(*rest, is_padding), out);
	value = slice_head(*rest, span(*rest, is_value_character));
	if (expected == EXPECT_CREDENTIAL && is_one_of(value, schemes)) {
		copy(rest, value.len, out);
		copy(rest, span(*rest, is_padding), out);
		value = slice_head(*rest, span(*rest, is_value_character));
	}
	if (expected == EXPECT_LOGIN) {
		if (!slice_cut(&value, ':', &user))
			return;
		copy(rest, user.len + 1, out);
	}
	/* Neither a reference to a variable nor the next flag gives anything away. */
	if (value.len && value.at[0] != '$' && !slice_starts(value, SLICE("--")))
		conceal(rest, value.len, out);
}

static bool is_authority_character(char c)
{
	return is_visible(c) && !is_among(c, "/?#\"`<>\\");
}

/* After "://". A lone user is a name, unless it has a token's shape, which is seen later. */
static void take_userinfo(struct slice *rest, struct buffer *out)
{
	const char *at = memrchr(rest->at, '@', span(*rest, is_authority_character));
	struct slice password = slice_head(*rest, at ? (size_t)(at - rest->at) : 0), user;

	if (!slice_cut(&password, ':', &user))
		return;
	if (known_prefix_len(user))
		conceal(rest, user.len, out);
	else
		copy(rest, user.len, out);
	copy(rest, 1, out);
	conceal(rest, password.len, out);
}

static enum expectation after_flag(struct slice flag)
{
	static const char *const logins[] = { "-u", "--user", "--proxy-user", NULL };

	if (is_one_of(flag, logins))
		return EXPECT_LOGIN;
	return slice_starts(flag, SLICE("-")) && span(flag, is_name_character) == flag.len &&
			       names_credential(flag)
		       ? EXPECT_CREDENTIAL
		       : EXPECT_ANYTHING;
}

static void take_word(struct slice *rest, struct buffer *out)
{
	struct slice word = slice_head(*rest, span(*rest, is_name_character));
	size_t prefix_len = known_prefix_len(word), quote_len;
	enum expectation expected = after_flag(word);

	if (prefix_len) {
		copy(rest, prefix_len, out);
		conceal(rest, word.len - prefix_len, out);
		return;
	}
	copy(rest, word.len, out);
	quote_len = slice_starts(*rest, SLICE("\":")) ? 1 : 0;
	if (slice_starts(*rest, SLICE("://"))) {
		copy(rest, strlen("://"), out);
		take_userinfo(rest, out);
	} else if (rest->len && is_among(rest->at[quote_len], "=:") &&
		   (expected || names_credential(word))) {
		bool is_assignment = rest->at[0] == '=';

		copy(rest, quote_len + 1, out);
		/* In `TOKEN= command`, the next word is the command. */
		if (!is_assignment || !slice_starts(*rest, SLICE(" ")))
			take_expected(rest, expected ? expected : EXPECT_CREDENTIAL, out);
	} else if (expected && slice_starts(*rest, SLICE(" "))) {
		take_expected(rest, expected, out);
	}
}

/* No shell will read a flag's one-word value, so no punctuation ends it. */
static bool take_whole_value(struct slice flag, struct slice *value, struct buffer *out)
{
	enum expectation expected = after_flag(flag);
	struct slice password = *value, user;

	if (!expected || span(*value, is_visible) < value->len || slice_starts(*value, SLICE("--")))
		return false;
	if (expected == EXPECT_LOGIN) {
		if (!slice_cut(&password, ':', &user))
			return false;
		copy(value, user.len + 1, out);
	}
	conceal(value, value->len, out);
	return true;
}

void redact_argument(struct slice previous, struct slice argument, struct buffer *out)
{
	struct slice value = argument, flag;

	if (slice_cut(&value, '=', &flag) && !after_flag(previous) && after_flag(flag) &&
	    span(value, is_visible) == value.len) {
		copy(&argument, flag.len + 1, out);
		previous = flag;
	}
	if (after_flag(previous) && !take_whole_value(previous, &argument, out))
		take_expected(&argument, after_flag(previous), out);
	while (argument.len)
		if (is_name_character(argument.at[0]))
			take_word(&argument, out);
		else
			copy(&argument, 1, out);
}
