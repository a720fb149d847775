#include "broker/workspace/config_change.h"
#include "tests/unit/policy/fixture.h"

#define PAGERS "[core]pager=a\npager=b\n"
#define ORIGIN "[remote \"origin\"]url=/srv/repo\n"
#define BRANCH "[branch \"main\"]remote=origin\nmergeoptions=-s ours\n"
#define BEFORE PAGERS ORIGIN BRANCH

static bool is_accepted(const char *text)
{
	scoped_git_config struct git_config before = { 0 };
	scoped_git_config struct git_config after = { 0 };
	scoped_strings struct strings urls = { 0 };
	struct error err;

	assert_int_equal(git_config_parse(SLICE(BEFORE), &before, &err), 0);
	assert_int_equal(git_config_parse(slice_of(text), &after, &err), 0);
	return config_change_judge(&before, &after, &urls, &err) == 0;
}

static void harmless_changes_are_accepted(UNUSED_STATE)
{
	static const char *const texts[] = {
		BEFORE,
		PAGERS ORIGIN,
		PAGERS ORIGIN "[branch \"re.named\"]remote=origin\nmergeoptions=-s ours\n",
		BEFORE "[branch \"a/b\"]remote=.\nmerge=refs/heads/main\nrebase=true",
		BEFORE "[branch \"a\"]remote=https://git.test/repo",
		BEFORE
		"[remote \"b\"]url=git@git.test:a/b.git\nfetch=+refs/heads/*:refs/remotes/b/*\n"
		"[branch \"a\"]pushRemote=b",
		BEFORE "[remote \"b\"]url=ssh://git@git.test:22/~a/b",
		BEFORE "[user]name=Zo\xc3\xab\nemail=z@example.test",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!is_accepted(texts[i]))
			fail_msg("refused: %s", texts[i]);
}

static void other_changes_are_refused(UNUSED_STATE)
{
	static const char *const texts[] = {
		ORIGIN BRANCH,
		PAGERS BRANCH,
		"[core]pager=b\npager=a\n" ORIGIN BRANCH,
		"[core]pager=a\npager\n" ORIGIN BRANCH,
		BEFORE "[core]pager=a",
		BEFORE "[include]path=file",
		BEFORE "[alias]st=!program",
		BEFORE "[user]signingkey=key",
		BEFORE "[user]name=\x1b[2J",
		BEFORE "[user]name",
		BEFORE "[branch \"a\"]mergeoptions=-s program",
		BEFORE "[branch \"a\"]remote=directory",
		BEFORE "[remote \"/a\"]url=https://git.test/\n[branch \"a\"]remote=/a",
		BEFORE "[remote \"./a\"]url=https://git.test/\n[branch \"a\"]pushRemote=./a",
		BEFORE "[remote \"\"]url=https://git.test/",
		BEFORE "[remote \"directory\"]fetch=+refs/heads/*:refs/remotes/b/*",
		BEFORE "[remote \"directory\"]tagOpt=--tags",
		BEFORE "[branch \"a\"]merge=--upload-pack=program",
		BEFORE "[remote \"origin\"]url=https://no.test/",
		BEFORE "[remote \"origin\"]pushurl=https://no.test/",
		BEFORE "[remote \"origin\"]uploadpack=program",
		BEFORE "[remote \"origin\"]fetch=+refs/heads/*:refs/heads/*",
		BEFORE "[remote \"b\"]url=directory",
		BEFORE "[remote \"b\"]url=./a:b",
		BEFORE "[remote \"b\"]url=file:///srv/repo",
		BEFORE "[remote \"b\"]url=helper://a",
		BEFORE "[remote \"b\"]url=ext::program",
		BEFORE "[remote \"b\"]url=ssh://-oProxyCommand/a",
		BEFORE "[remote \"b\"]url=-o:a",
		BEFORE "[remote \"b\"]url=https://a.test/%0ahost=b.test",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (is_accepted(texts[i]))
			fail_msg("accepted: %s", texts[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmless_changes_are_accepted),
		cmocka_unit_test(other_changes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
