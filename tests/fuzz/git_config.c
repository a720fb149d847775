/* A repository's configuration as a workload has rewritten it. */
#include "broker/workspace/config_change.h"
#include "lib/base/buffer.h"
#include "tests/fuzz/fuzz.h"

#define BEFORE \
	"[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.test/r\n" \
	"[branch \"main\"]\n\tremote = origin\n"

const unsigned int fuzz_rounds = 15000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE(BEFORE
		  "[remote \"b\"]\nurl = git@b.test:r\nfetch = +refs/heads/*:refs/remotes/b/*\n"
		  "[branch \"x\\\"y\"] remote = b\nmerge = refs/heads/x ; why\n"));
	add(SLICE("\xef\xbb\xbf" BEFORE
		  "[User]\r\nname = \" A\\tB\"\\\n C # d\n[pull]rebase=true"));
	add(SLICE(BEFORE "[core.x]\nhooksPath\n[include]\npath = a\n"));
}

static void add_quoted(struct slice text, struct buffer *out)
{
	buffer_add_byte(out, '"');
	for (size_t i = 0; i < text.len; i++) {
		if (text.at[i] == '"' || text.at[i] == '\\' || text.at[i] == '\n')
			buffer_add_byte(out, '\\');
		buffer_add_byte(out, (char)(text.at[i] == '\n' ? 'n' : text.at[i]));
	}
	buffer_add_byte(out, '"');
}

/* Every value can be written in the plainest form, and is then read the same. */
static void check_value(const char *value)
{
	scoped_git_config struct git_config again = { 0 };
	scoped_buffer struct buffer text = { 0 };
	struct error err;

	buffer_add_text(&text, "[a]b=");
	add_quoted(slice_of(value), &text);
	REQUIRE(git_config_parse(buffer_slice(&text), &again, &err) == 0 && again.count == 1);
	REQUIRE(strcmp(again.entries[0].value, value) == 0);
}

/* Written apart from the guard's table: none of these makes git run a program. */
static void check_harmless(const struct git_entry *entry)
{
	static const char *const names[] = {
		".remote", ".pushremote",  ".merge", ".rebase", ".url", ".fetch",
		".tagopt", ".description", ".name",  ".email",	".ff",	".autosetupremote"
	};
	const char *name = strrchr(entry->key, '.');
	size_t i = 0;

	REQUIRE(entry->value);
	if (strcmp(entry->key, "core.bare") == 0) {
		REQUIRE(strcmp(entry->value, "false") == 0);
		return;
	}
	while (i < ARRAY_SIZE(names) && strcmp(name, names[i]) != 0)
		i++;
	REQUIRE(i < ARRAY_SIZE(names));
	if (strcmp(name, ".url") == 0)
		REQUIRE(strchr(entry->value, ':') && !strchr("-/", entry->value[0]) &&
			!strstr(entry->value, "::") && !strstr(entry->value, "file://"));
	if (strcmp(entry->key, "remote.origin.url") == 0)
		REQUIRE(strcmp(entry->value, "https://a.test/r") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_git_config struct git_config before = { 0 }, after = { 0 };
	scoped_strings struct strings new_urls = { 0 };
	struct error err;

	if (git_config_parse((struct slice){ (const char *)data, size }, &after, &err) < 0)
		return 0;
	for (size_t i = 0; i < after.count; i++)
		if (after.entries[i].value)
			check_value(after.entries[i].value);
	REQUIRE(config_change_judge(&after, &after, &new_urls, &err) == 0 && new_urls.count == 0);
	REQUIRE(git_config_parse(SLICE(BEFORE), &before, &err) == 0);
	if (config_change_judge(&before, &after, &new_urls, &err) == 0)
		for (size_t i = 0; i < after.count; i++)
			check_harmless(&after.entries[i]);
	return 0;
}
