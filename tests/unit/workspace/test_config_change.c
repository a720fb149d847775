#include "broker/workspace/config_change.h"
#include "tests/unit/policy/fixture.h"

#define PAGERS "[core]pager=a\npager=b\n"
#define ORIGIN "[remote \"origin\"]url=/srv/repo\n"
#define BRANCH "[branch \"main\"]remote=origin\nmergeoptions=-s ours\n"
#define BEFORE PAGERS ORIGIN BRANCH

static const char *filtered(const char *before, const char *after, bool is_new)
{
	char top[] = "/top", *tops[] = { top, NULL };
	static struct buffer out;

	buffer_clear(&out);
	config_change_filter(&(struct config_place){ "/top/.git/modules/a",
						     &(struct strings){ tops, 1 }, is_new },
			     slice_of(before), slice_of(after), &out);
	return buffer_text(&out);
}

static bool is_accepted(const char *text)
{
	return strcmp(filtered(BEFORE, text, false), text) == 0;
}

static void harmless_changes_are_accepted(UNUSED_STATE)
{
	static const char *const texts[] = {
		BEFORE,
		PAGERS ORIGIN,
		PAGERS ORIGIN "[branch \"re.named\"]remote=origin\nmergeoptions=-s ours\n",
		BEFORE "[branch \"a/b\"]remote=.\nmerge=refs/heads/main\nrebase=true",
		BEFORE "[core]worktree=../../../a",
		BEFORE
		"[remote \"b\"]url=git@git.test:a/b.git\nfetch=+refs/heads/*:refs/remotes/b/*\n",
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
		BEFORE "[branch \"a\"]remote=https://git.test/repo",
		BEFORE "[branch \"a\"]pushRemote=https://git.test/repo",
		BEFORE "[remote \"b\"]url=https://no.test/\n[branch \"a\"]pushRemote=b",
		BEFORE "[remote \"b\"]url=https://no.test/\n[branch \"a\"]remote=b",
		BEFORE "[core]worktree=../../../..",
		BEFORE "[core]worktree=../../hooks",
		BEFORE "[core]bare=true",
		BEFORE "[submodule \"a\"]update=!program",
		BEFORE "[submodule \"a\"]url=ext::program",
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

static void the_harmless_part_of_a_change_is_taken(UNUSED_STATE)
{
	assert_string_equal(
		filtered("[a]\n\tb = c # why\n[branch \"x\"]\n\tremote = .\n[user]\n\tname = A\n",
			 "[a]b=d\n[user]Name=\" B;\"\nemail=e\n[pull]ff=only", false),
		"[a]\n\tb = c # why\n[user]\n\tName = \" B;\"\n\temail = e\n[pull]\n\tff = only\n");
}

/* Git 2.39 reads both as a space, and later ones keep them. */
static void a_protected_value_keeps_its_bytes(UNUSED_STATE)
{
	static const char before[] = "[core]\n\tpager = less -R\n";

	assert_string_equal(filtered(before, "[core]\n\tpager = less\r-R\n", false), before);
	assert_string_equal(filtered(before, "[core]\n\tpager = less\t-R\n", false), before);
	assert_string_equal(filtered("[a]b=x\ty", "[a]b=\"x\ty\"", false), "[a]b=x\ty");
}

static void a_new_repository_may_have_what_a_clone_writes(UNUSED_STATE)
{
	static const char clone[] = "[core]bare=false\n[remote \"origin\"]url=/srv/a b\n"
				    "[branch \"main\"]remote=origin\n";

	assert_string_equal(filtered("", clone, true), clone);
	assert_string_equal(filtered("", "[core]fsmonitor=x", true), "");
	assert_string_equal(filtered("", "[remote \"origin\"]url=ext::x", true), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmless_changes_are_accepted),
		cmocka_unit_test(other_changes_are_refused),
		cmocka_unit_test(the_harmless_part_of_a_change_is_taken),
		cmocka_unit_test(a_protected_value_keeps_its_bytes),
		cmocka_unit_test(a_new_repository_may_have_what_a_clone_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
