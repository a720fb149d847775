#include "broker/workspace/config_change.h"

#include "lib/base/alloc.h"
#include "lib/base/random.h"
#include "lib/base/table.h"

#define WORD ALPHABET_ALPHANUMERIC "._-"

enum value_kind {
	VALUE_FIXED, /* the key may not change at all */
	VALUE_WORD,
	VALUE_TEXT,
	VALUE_REF,
	VALUE_REFSPEC,
	VALUE_URL,
	VALUE_REMOTE,
	VALUE_KNOWN, /* may be dropped, or follow a branch to its new name */
};

static const struct {
	const char *pattern;
	enum value_kind kind;
} harmless_keys[] = {
	{ "branch.*.remote", VALUE_REMOTE },
	{ "branch.*.pushremote", VALUE_REMOTE },
	{ "branch.*.merge", VALUE_REF },
	{ "branch.*.rebase", VALUE_WORD },
	{ "branch.*.description", VALUE_TEXT },
	{ "branch.*", VALUE_KNOWN },
	{ "remote.*.url", VALUE_URL },
	{ "remote.*.fetch", VALUE_REFSPEC },
	{ "remote.*.tagopt", VALUE_WORD },
	{ "user.name", VALUE_TEXT },
	{ "user.email", VALUE_TEXT },
	{ "pull.rebase", VALUE_WORD },
	{ "pull.ff", VALUE_WORD },
	{ "push.autosetupremote", VALUE_WORD },
};

/* Sets of keys, so that the work grows no faster than the files. */
struct change {
	struct table old_keys, new_keys, old_settings;
};

static bool has(const struct table *set, const char *member)
{
	return table_get(set, slice_of(member)) != NULL;
}

static void add(struct table *set, const char *member)
{
	table_put(set, slice_of(member), set);
}

static bool is_made_of(const char *text, const char *alphabet)
{
	return *text && !text[strspn(text, alphabet)];
}

static bool is_printable(const char *text)
{
	for (; *text; text++)
		if (((unsigned char)*text < ' ' && *text != '\n') || *text == '\x7f')
			return false;
	return true;
}

/* Not a path, whose hooks a push would run; not HELPER::ADDRESS; and nothing like an option. */
static bool is_network_url(const char *url)
{
	static const char *const schemes[] = { "https://", "http://", "ssh://", "git://" };
	const char *colon = url + strspn(url, WORD "@");

	if (!is_made_of(url, WORD "~/:@+") || strstr(url, "::") || strstr(url, "@-") ||
	    strstr(url, ":-") || strstr(url, "//-") || url[0] == '-')
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (slice_starts(slice_of(url), slice_of(schemes[i])))
			return true;
	return colon > url && *colon == ':' && !strstr(url, "://");
}

/* Git takes a remote's name for a path if it has no URL, and ignores one that starts with "/". */
static bool is_configured(const struct change *change, const char *name)
{
	scoped_free char *key = xformat("remote.%s.url", name);

	return name[0] && !strchr("/.~-", name[0]) && has(&change->new_keys, key);
}

static bool is_remote(const struct change *change, const char *name)
{
	return strcmp(name, ".") == 0 || is_configured(change, name) || is_network_url(name);
}

/* Any key of a remote brings it into being, for `git fetch --all` to visit. */
static bool makes_path_a_remote(const struct change *change, const char *key)
{
	scoped_free char *name =
		git_key_matches(key, "remote.*") ? slice_dup(git_key_subsection(key)) : NULL;

	return name && !is_configured(change, name);
}

static bool is_tracking_refspec(const char *refspec)
{
	const char *colon = strchr(refspec, ':');

	return colon && slice_starts(slice_of(colon), SLICE(":refs/remotes/")) &&
	       slice_starts(slice_of(refspec + (refspec[0] == '+')), SLICE("refs/"));
}

static enum value_kind kind_of(const struct change *change, const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless_keys); i++) {
		if (!git_key_matches(key, harmless_keys[i].pattern))
			continue;
		/* The user's next push must go where the last one went. */
		if (harmless_keys[i].kind == VALUE_URL && has(&change->old_keys, key))
			return VALUE_FIXED;
		return harmless_keys[i].kind;
	}
	return VALUE_FIXED;
}

static bool is_harmless(const struct change *change, enum value_kind kind, const char *value)
{
	if (!value || !is_printable(value))
		return false;
	switch (kind) {
	case VALUE_WORD:
		return is_made_of(value, WORD);
	case VALUE_TEXT:
		return true;
	case VALUE_REF:
		return slice_starts(slice_of(value), SLICE("refs/"));
	case VALUE_REFSPEC:
		return is_tracking_refspec(value);
	case VALUE_URL:
		return is_network_url(value);
	case VALUE_REMOTE:
		return is_remote(change, value);
	default:
		return false;
	}
}

/* An entry as one string, the same whichever branch it belongs to. */
static char *setting_of(const struct git_entry *entry)
{
	bool of_branch = git_key_matches(entry->key, "branch.*");

	return xformat("%s%s%s", of_branch ? strrchr(entry->key, '.') : entry->key,
		       entry->value ? "\n" : "", entry->value ? entry->value : "");
}

static const struct git_entry *next_fixed(const struct change *change,
					  const struct git_config *config, size_t *at)
{
	while (*at < config->count) {
		const struct git_entry *entry = &config->entries[(*at)++];

		if (kind_of(change, entry->key) == VALUE_FIXED)
			return entry;
	}
	return NULL;
}

static bool is_same(const struct git_entry *a, const struct git_entry *b)
{
	return a && b && strcmp(a->key, b->key) == 0 && !a->value == !b->value &&
	       slice_equal(slice_of(a->value), slice_of(b->value));
}

/* Their order counts too: the last value of a key wins, and includes are read where they stand. */
static int compare_fixed(const struct change *change, const struct git_config *before,
			 const struct git_config *after, struct error *err)
{
	for (size_t i = 0, j = 0;;) {
		const struct git_entry *old = next_fixed(change, before, &i);
		const struct git_entry *new = next_fixed(change, after, &j);

		if (!old && !new)
			return 0;
		if (old && (!new || !has(&change->new_keys, old->key)))
			return error_set(err, "%s may not be removed", old->key);
		if (!is_same(old, new))
			return error_set(err, "%s may not be changed", new->key);
	}
}

static int check_values(const struct change *change, const struct git_config *after,
			struct strings *new_urls, struct error *err)
{
	for (size_t i = 0; i < after->count; i++) {
		const struct git_entry *entry = &after->entries[i];
		enum value_kind kind = kind_of(change, entry->key);
		scoped_free char *setting = setting_of(entry);

		if (kind == VALUE_FIXED || has(&change->old_settings, setting))
			continue;
		if (!is_printable(entry->key) || !is_harmless(change, kind, entry->value))
			return error_set(err, "%s may not be given that value", entry->key);
		if (makes_path_a_remote(change, entry->key))
			return error_set(err, "%s names a remote that git could take for a path",
					 entry->key);
		if (kind == VALUE_URL || (kind == VALUE_REMOTE && is_network_url(entry->value)))
			strings_add(new_urls, entry->value);
	}
	return 0;
}

int config_change_judge(const struct git_config *before, const struct git_config *after,
			struct strings *new_urls, struct error *err)
{
	struct change change = { 0 };
	int result;

	for (size_t i = 0; i < before->count; i++) {
		scoped_free char *setting = setting_of(&before->entries[i]);

		add(&change.old_keys, before->entries[i].key);
		add(&change.old_settings, setting);
	}
	for (size_t i = 0; i < after->count; i++)
		add(&change.new_keys, after->entries[i].key);
	result = compare_fixed(&change, before, after, err);
	if (result == 0)
		result = check_values(&change, after, new_urls, err);
	table_free(&change.old_keys, NULL);
	table_free(&change.new_keys, NULL);
	table_free(&change.old_settings, NULL);
	return result;
}
