"""No git command harms a worktree that the sandbox does not show."""
import pytest
from git_checks import inside, outside

from world.repositories import make_repository, snapshot

HARM = """git worktree prune --expire=now; git worktree repair; git worktree repair "$1"
    git worktree remove -f -f "$1"; git worktree move -f -f "$1" moved; git branch -D other
    git reflog expire --expire=now --all; git -c gc.worktreePruneExpire=now gc -q --prune=now
    rm -rf "$1"; git worktree prune; git worktree list"""


def add_worktree(user, path):
    outside(user, f"""git worktree add -q -b other '{path}'; cd '{path}'
        echo staged >work; git add work; rm work""")


def assert_unharmed(box, user, path):
    assert "prunable" not in box.output("sh", "-c", HARM, "-", path)
    assert outside(user, "git branch --show-current; git show :work", cwd=path).split() == [
        "other", "staged"]


@pytest.mark.parametrize("place", ["~/other", "~/deep/er/an other", "/run/trees/other"])
def test_another_worktree_is_left_alone(exeat, user, any_git, place):
    make_repository(user)
    path = user.mkdir(place)
    add_worktree(user, path)
    box = exeat.sandbox()
    assert_unharmed(box, user, path)
    assert "warning" not in box.finish().stderr
    outside(user, f"rm '{path}/.git' '{path}/README'")


def test_so_is_one_that_the_host_adds_or_moves_during_the_run(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    box.output("git", "status")
    add_worktree(user, user.path("~/other"))
    assert_unharmed(box, user, user.path("~/other"))
    outside(user, "git worktree move ~/other ~/elsewhere")
    assert_unharmed(box, user, user.path("~/elsewhere"))


@pytest.mark.parametrize("place, files", [("trees/other", {"hide": ["trees"]}),
                                          ("~/.agent/other", {"state": ["~/.agent"]})])
def test_so_is_one_that_is_hidden_or_beneath_kept_state(exeat, user, place, files):
    make_repository(user)
    add_worktree(user, user.path(place))
    assert_unharmed(exeat.sandbox(*exeat.policy(files=files)), user, user.path(place))


def test_so_is_one_that_is_seen_from_a_third(exeat, user):
    make_repository(user)
    add_worktree(user, user.path("~/other"))
    outside(user, "git worktree add -q ~/third")
    assert_unharmed(exeat.sandbox(cwd="~/third"), user, user.path("~/other"))


def test_without_brokered_calls_it_is_safe_from_the_start(exeat, user):
    make_repository(user)
    add_worktree(user, user.path("~/other"))
    before = snapshot(user.path(".git/worktrees"))
    inside(exeat, "git worktree prune", *exeat.policy(sandbox={"broker_calls": False}))
    assert snapshot(user.path(".git/worktrees")) == before


def test_worktrees_that_are_shown_or_gone_behave_as_outside(exeat, user, any_git):
    make_repository(user)
    outside(user, "git worktree add -q near; git worktree add -q ~/gone; rm -r ~/gone")
    inside(exeat, """git worktree prune; git worktree move near nearer; git worktree remove nearer
        git worktree add -q new""")
    assert outside(user, "ls .git/worktrees; git -C new branch --show-current") == "new\nnew\n"


def test_a_forged_entry_does_not_tell_what_the_host_has(exeat, user):
    make_repository(user)
    make_repository(user, "~/private")
    assert inside(exeat, """mkdir -p .git/worktrees/x; echo ~/private/.git >.git/worktrees/x/gitdir
        git status -s; ls ~""") == "project\n"


def test_more_worktrees_than_the_ceiling_stop_the_run_before_git_does_harm(exeat, user):
    make_repository(user)
    outside(user, "mkdir .git/worktrees; cd .git/worktrees; mkdir $(seq 4097)")
    run = exeat("run", "--", "git", "worktree", "prune")
    assert run.status == 125 and "4096" in run.stderr
    assert len(list(user.path(".git/worktrees").iterdir())) == 4097
