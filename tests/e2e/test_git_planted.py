"""A guarded file that is put only in the index or in a commit is named at exit."""
import pytest
from git_checks import outside, paths_warned_of

from world.repositories import make_repository

STAGE = "git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.envrc"
DANGLE = f"{STAGE}; commit=$(git commit-tree -p HEAD -m m $(git write-tree)); git reset -q"


def named_after(exeat, script, **options):
    box = exeat.sandbox(**options)
    box.output("sh", "-ec", script)
    assert paths_warned_of(box, "search-incomplete") == set()
    return paths_warned_of(box, "guarded-in-git")


@pytest.mark.parametrize("script", [
    STAGE, f"{STAGE}; git commit -qm m", f"{STAGE}; git update-index --split-index",
    f"{DANGLE}; git tag -a -m m v1 $commit; git pack-refs --all",
    f"{DANGLE}; git update-ref refs/own/deep $commit",
    f"{DANGLE}; git replace HEAD $commit",
    f"{DANGLE}; git update-ref --create-reflog refs/stash $commit; echo >>README; git stash -q",
    f"{STAGE}; git commit -qm m; git rm -q --cached .envrc; git commit -qm gone",
])
def test_it_is_named_wherever_git_keeps_it(exeat, user, any_git, script):
    make_repository(user)
    assert named_after(exeat, script) == {str(user.path(".envrc"))}


@pytest.mark.parametrize("setting", ["GIT_DEFAULT_HASH=sha256", "GIT_DEFAULT_REF_FORMAT=reftable"])
def test_only_what_history_lacked_is_named_in_any_format(exeat, user, any_git, setting):
    user.env.update([setting.split("=")])
    make_repository(user, ".", "old/.envrc")
    outside(user, "git rm -qr old; git commit -qm gone; git gc -q; git config include.path ~/x")
    user.write("~/x", "[core]\nabbrev = 7")
    assert named_after(exeat, f"git read-tree HEAD~; {STAGE}; git commit -qm m") == {
        str(user.path(".envrc"))}


def test_it_is_named_in_another_worktrees_index(exeat, user):
    make_repository(user)
    outside(user, "git worktree add -q ~/other")
    assert named_after(exeat, f"GIT_INDEX_FILE=.git/worktrees/other/index {STAGE}") == {
        str(user.path("~/other/.envrc"))}


def test_forged_objects_do_not_make_it_part_of_history(exeat, user):
    make_repository(user)
    assert named_after(exeat, f"""{STAGE}
        file() {{ echo .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }}
        cp -f $(file $(git write-tree)) $(file HEAD^{{tree}})""") == {str(user.path(".envrc"))}


def test_ordinary_commits_and_the_users_own_files_are_not_named(exeat, user):
    make_repository(user, ".", ".vscode/tasks.json")
    user.write(".envrc", "the user's own\n")
    assert named_after(exeat, "echo >>README; git add -A; git commit -qm m") == set()


def test_a_shallow_clone_is_searched_as_far_as_it_goes(exeat, user, any_git):
    origin = make_repository(user, "~/origin")
    outside(user, f"""git -C {origin} commit -qm second --allow-empty
        git clone -q --depth 1 file://{origin} .; cd {origin}
        git commit -qm third --allow-empty; {STAGE}; git commit -qm fourth""")
    box = exeat.sandbox("--read", origin)
    box.output("git", "fetch", "-q", "--depth", "1")
    assert paths_warned_of(box, "guarded-in-git") == {str(user.path(".envrc"))}
    assert not box.log.all("policy", warning="search-incomplete")


@pytest.mark.parametrize("commits, files, is_named", [(2, 2, False), (20_000, 0, True),
                                                      (1, 150_000, True)])
def test_history_ends_at_its_ceilings(exeat, user, commits, files, is_named):
    commit = "commit refs/heads/long\ncommitter A <a@b.test> 0 +0000\ndata 0\n"
    user.write("~/stream", f"{commit}M 100644 inline .envrc\ndata 5\nevil\n"
               + f"{commit}deleteall\n" * commits)
    make_repository(user)
    outside(user, f"""git fast-import --quiet <~/stream
        tree=$(seq -f "100644 blob $(git rev-parse :README)\t%g" {files} | git mktree)
        git tag wide $(git commit-tree -m wide $tree)""")
    assert bool(named_after(exeat, STAGE)) == is_named


def test_a_new_submodule_among_packages_is_not_left_for_the_hosts_git_to_obey(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    box.output("sh", "-ec", """git init -q node_modules/a/deep; cd node_modules/a/deep
        git commit -qm m --allow-empty; git -C ../../.. add node_modules/a/deep
        git config core.fsmonitor 'touch ~/ran; false'""")
    box.finish()
    assert outside(user, "git status -s") == "A  node_modules/a/deep\n"
    assert not user.path("~/ran").exists()


def test_a_git_in_the_workspace_is_not_the_one_that_exeat_runs(exeat, user):
    make_repository(user)
    user.env["PATH"] = f"{user.path('bin')}:{user.env['PATH']}"
    assert named_after(exeat, f"{STAGE}; mkdir bin; cp /bin/true bin/git") == {
        str(user.path(".envrc"))}


@pytest.mark.parametrize("script, detail", [
    ("rm .git/index; mkfifo .git/index", "not a file"),
    ("git commit -qm m --allow-empty; mkfifo .git/shallow", "did not finish in time"),
    ("mkdir .git/refs/many; cd .git/refs/many; seq 16385 | xargs touch", "some refs"),
    ("""blob=$(git rev-parse :README)
        seq -f "100644 $blob\t%g/.envrc" 101 | git update-index --index-info""", "the first 100"),
])
def test_a_search_that_falls_short_says_so(exeat, user, script, detail):
    make_repository(user)
    box = exeat.sandbox()
    box.output("sh", "-ec", script)
    box.finish()
    assert any(detail in record["detail"]
               for record in box.log.all("policy", warning="search-incomplete"))
