"""Git may save a repository's configuration, if nothing but harmless keys has changed."""
import os

import pytest

from checks import CANARY
from workspace_checks import assert_guarded, warnings_of
from world.git_server import basic, git_backend
from world.repositories import make_repository

RENAME = "python3 -ISc 'import os; os.rename(\".git/config.lock\", \".git/config\")'"


def settings(user):
    return user.run("git", "config", "--local", "--list").splitlines()


def test_remotes_and_tracking_branches_are_saved(world, exeat, user):
    world.web("git.test", handler=git_backend(world.server_directory("git"), basic("ada", CANARY)))
    make_repository(user)
    before = settings(user)
    box = exeat.sandbox("--allow", "git.test")
    box.write(user.home / ".netrc", f"machine git.test login ada password {CANARY}")
    box.output("sh", "-ec", """
        git remote add origin https://git.test/repo.git
        git push -qu origin main main:topic main:spare
        git switch -q --track origin/spare; git switch -q --track origin/topic
        git branch -m renamed; git branch -D main spare""")
    assert settings(user) == before + [
        "remote.origin.url=https://git.test/repo.git",
        "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*",
        "branch.renamed.remote=origin", "branch.renamed.merge=refs/heads/topic"]
    assert not user.path(".git/config.lock").exists()
    assert_guarded(box, user, ".git/config")
    box.log.find("open", decision="allow", action="save", path=str(user.path(".git/config")))
    assert warnings_of(box) == {("new-remote", str(user.path(".git/config")))}


def test_saving_works_from_a_linked_worktree(exeat, user):
    main = make_repository(user, "~/main")
    user.run("git", "worktree", "add", "-q", user.workspace, cwd=main)
    exeat("run", "--", "git", "switch", "-qc", "topic", "--track", "main").succeeded()
    assert "branch.topic.merge=refs/heads/main" in settings(user)


@pytest.mark.parametrize("command, key", [
    ("config core.fsmonitor ./program", "core.fsmonitor"),
    ("remote add other ./planted", "remote.other.url"),
    ("config remote./planted.url https://git.test/repo", "remote./planted.url"),
    ("config remote.planted.tagOpt x", "remote.planted.tagopt"),
    ("config branch.main.remote ./planted", "branch.main.remote"),
    ("remote set-url origin https://no.test/repo", "remote.origin.url"),
])
def test_any_other_change_is_refused_and_explained(exeat, user, command, key):
    make_repository(user)
    user.run("git", "remote", "add", "origin", "https://git.test/repo")
    before = settings(user)
    box = exeat.sandbox()
    assert box.run("git", *command.split()).returncode != 0
    assert settings(user) == before
    record = box.log.denial("git-config", "open", path=str(user.path(".git/config")))
    assert key in record["detail"] and record["exe"].endswith("/git")
    assert f"--write {user.path('.git/config')}" in box.finish().stderr
    exeat("run", "--write", ".git/config", "--", "git", *command.split()).succeeded()
    assert settings(user) != before


@pytest.mark.parametrize("make_lock", [
    "mkfifo .git/config.lock",
    "mkdir .git/config.lock",
    "ln -s ~/outside .git/config.lock",
    "(cat .git/config; yes '#' | head -c 1048576) >.git/config.lock",
    "(cat .git/config; echo '[user') >.git/config.lock",
])
def test_a_lock_file_that_cannot_be_judged_is_refused(exeat, user, make_lock):
    make_repository(user)
    before = user.path(".git/config").read_text()
    user.write("~/outside", f"{before}[user]\nname = {CANARY}\n")
    box = exeat.sandbox()
    box.output("sh", "-c", make_lock)
    assert "PermissionError" in box.run("sh", "-c", RENAME).stderr
    box.log.denial("git-config", "open")
    assert user.path(".git/config").read_text() == before


def test_the_file_does_not_change_under_a_reader(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    with user.path(".git/config").open() as reader:
        assert box.run("git", "config", "user.name", "New").returncode != 0
        assert "New" not in reader.read()
    box.log.find("open", error="git-config")
    box.output("git", "config", "user.name", "New")


def test_nothing_is_saved_where_readers_cannot_be_kept_out(exeat, user):
    if os.geteuid() != 0:
        pytest.skip("NOT TESTED: a file that cannot be leased; run the tests as root to cover it")
    config = make_repository(user) / ".git/config"
    # Only its owner can lease a file.
    os.chown(config, 0, user.gid)
    config.chmod(0o664)
    box = exeat.sandbox()
    box.run("sh", "-c", f"(cat .git/config; echo '[user]name=New') >.git/config.lock; {RENAME}")
    assert "New" not in config.read_text()
    assert "No locks available" in box.log.find("open", error="git-config")["detail"]
    assert f"--write {config}" in box.finish().stderr
