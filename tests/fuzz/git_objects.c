/* What exeat reads of a repository: objects, refs, a listing of the index, and credentials. */
#include "broker/git/credentials.h"
#include "broker/git/index.h"
#include "broker/git/tips.h"
#include "tests/fuzz/fuzz.h"

#define ID "0123456789abcdef0123456789abcdef01234567"

const unsigned int fuzz_rounds = 15000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE("tree " ID "\nparent " ID "\nauthor A <a@b.test> 1 +0000\n\ntext\n"));
	add(SLICE("100644 file\0twenty bytes of hash40000 directory\0twenty bytes of hash"));
	add(SLICE("# pack-refs with: peeled\n" ID " refs/heads/main\n^" ID "\nref: refs/x\n"));
	add(SLICE("H 100644 " ID " 0\ta file\0S 120000 " ID " 2\tlink\0"));
	add(SLICE(
		"[url \"https://me:word@a.test/\"]\ninsteadOf = ssh://git@b.test/\n[a]token=1\n"));
}

static void check_id(const struct git_id *id)
{
	struct git_id again;

	REQUIRE(git_id_parse(slice_of(id->hex), &again) && strcmp(id->hex, again.hex) == 0);
}

/* What is left of an entry has nothing more to be taken out. */
static void check_credentials(struct slice text)
{
	scoped_git_config struct git_config config = { 0 };
	struct error err;

	if (git_config_parse(text, &config, &err) < 0)
		return;
	for (size_t i = 0; i < config.count; i++) {
		struct git_entry clean = { 0 }, again = { 0 };

		if (credentials_judge(&config.entries[i], &clean) == CREDENTIAL_REMOVED)
			REQUIRE(credentials_judge(&clean, &again) == CREDENTIAL_NONE);
		free(clean.key);
		free(clean.value);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct slice input = { (const char *)data, size };
	const struct git_id tree = { ID };
	struct git_tree_entry entry;
	struct index_entry listed;
	struct slice rest, name;
	struct git_id id;

	for (rest = input; git_header_next(&rest, &name, &id);)
		check_id(&id);
	for (rest = input; tips_next(&rest, &id);)
		check_id(&id);
	for (rest = input; git_tree_next(&rest, &tree, &entry);) {
		check_id(&entry.id);
		REQUIRE(entry.name.len && !memchr(entry.name.at, '/', entry.name.len));
	}
	for (rest = input; index_next(&rest, &listed);) {
		check_id(&listed.id);
		REQUIRE(listed.path[0] && listed.path + strlen(listed.path) < input.at + size);
	}
	check_credentials(input);
	return 0;
}
