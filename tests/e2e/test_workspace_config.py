"""Of a change to a repository's configuration, the host gets what is harmless."""
import os

import pytest

from checks import CANARY
from workspace_checks import held_by, warnings_of
from world.git_server import basic, git_backend
from world.repositories import make_repository
from world.waiting import eventually


def settings(user, cwd="."):
    return user.run("git", "config", "--local", "--list", cwd=cwd).splitlines()


def await_setting(user, setting):
    eventually(lambda: setting in settings(user), lambda: f"{setting} on the host")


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
    await_setting(user, "branch.renamed.merge=refs/heads/topic")
    assert warnings_of(box) == {("new-remote", str(user.path(".git/config")))}
    assert settings(user) == before + [
        "remote.origin.url=https://git.test/repo.git",
        "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*",
        "branch.renamed.remote=origin", "branch.renamed.merge=refs/heads/topic"]
    assert not user.path(".git/config.lock").exists()


def test_saving_works_from_a_linked_worktree(exeat, user):
    main = make_repository(user, "~/main")
    user.run("git", "worktree", "add", "-q", user.workspace, cwd=main)
    exeat("run", "--", "git", "switch", "-qc", "topic", "--track", "main").succeeded()
    assert "branch.topic.merge=refs/heads/main" in settings(user)


@pytest.mark.parametrize("repository", [".", "nested"])
@pytest.mark.parametrize("command", [
    "config core.fsmonitor ./program",
    "config core.worktree /tmp",
    "remote add other ./planted",
    "config remote./planted.url https://git.test/repo",
    "config remote.planted.tagOpt x",
    "config branch.main.remote ./planted",
    "config branch.main.remote https://no.test/repo",
    "config branch.main.pushRemote https://no.test/repo",
    "config remote.pushDefault fork",
    "config branch.main.pushRemote fork",
    "remote set-url origin https://no.test/repo",
    "remote remove origin",
])
def test_any_other_change_works_inside_and_is_held(exeat, user, command, repository):
    make_repository(user, repository)
    for remote in ("origin", "fork"):
        user.run("git", "remote", "add", remote, f"https://git.test/{remote}", cwd=repository)
    before, config = settings(user, repository), user.path(f"{repository}/.git/config")
    box = exeat.sandbox()
    box.output("git", "-C", repository, *command.split())
    box.output("git", "-C", repository, "config", "user.name", "New")
    inside = box.output("git", "-C", repository, "config", "--local", "--list").splitlines()
    assert held_by(box) == {str(config)}
    assert settings(user, repository) == before + ["user.name=New"] != inside
    exeat("apply", config).succeeded()
    assert sorted(settings(user, repository)) == sorted(inside)


def test_a_grant_lets_any_change_through(exeat, user):
    make_repository(user)
    exeat("run", "--write", ".git/config", "--", "git", "config", "core.pager", "x").succeeded()
    assert "core.pager=x" in settings(user)


def test_the_real_file_is_never_within_reach(exeat, user):
    config = make_repository(user) / ".git/config"
    before = config.read_text()
    box = exeat.sandbox()
    for attempt in ("echo '[core] pager = x' >>.git/config", "git config core.editor x",
                    "cp .git/config c; mv c .git/config", "rm .git/config", "mv .git aside",
                    "ln .git/config alias; echo [a] >>alias"):
        box.run("sh", "-c", attempt)
        assert config.read_text() == before, attempt


@pytest.mark.parametrize("repository", [".", "nested"])
def test_a_protected_value_keeps_its_bytes(exeat, user, repository):
    config = make_repository(user, repository) / ".git/config"
    user.run("git", "config", "core.pager", "less -R", cwd=repository)
    before = config.read_bytes()
    exeat("run", "--", "sh", "-c", f"""cd {repository}
        (sed 's/less -R/less\\r-R/' .git/config; printf '[user]\\n\\tname = New\\n') >draft
        mv draft .git/config || cat draft >.git/config""").succeeded()
    assert config.read_bytes() == before + b"[user]\n\tname = New\n"


def test_the_hosts_changes_show_inside_with_no_alarm(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    box.output("git", "config", "alias.mine", "status")
    for value in ("1", "2"):
        user.run("git", "config", "a.b", value)
        assert box.output("git", "config", "--get-regexp", "^a") in (
            f"a.b {value}\nalias.mine status\n", f"alias.mine status\na.b {value}\n")
    box.output("git", "config", "--unset", "alias.mine")
    box.output("git", "config", "user.name", "New")
    assert [warning for warning in warnings_of(box)] == []
    assert settings(user)[-2:] == ["a.b=2", "user.name=New"]


def test_comments_and_layout_on_the_host_survive_a_save(exeat, user):
    config = make_repository(user) / ".git/config"
    text = config.read_bytes().replace(b"\n", b"\r\n") + b"# mine\r\n[Alias]  St=status ; why"
    config.write_bytes(b"\xef\xbb\xbf" + text)
    exeat("run", "--", "git", "config", "user.name", "New").succeeded()
    assert config.read_bytes() == b"\xef\xbb\xbf" + text + b"\n[user]\n\tname = New\n"


@pytest.mark.parametrize("damage", ["echo '[user' >>", "yes '#' | head -c 1048577 >>"])
def test_a_file_that_cannot_be_judged_is_held_whole(exeat, user, damage):
    config = make_repository(user) / ".git/config"
    before = config.read_text()
    box = exeat.sandbox()
    box.output("sh", "-c", f"{damage} .git/config")
    assert held_by(box) == {str(config)} and config.read_text() == before


def test_the_file_does_not_change_under_a_reader(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    with user.path(".git/config").open() as reader:
        box.output("sh", "-c", "git config user.name New; git --version")
        assert "New" not in reader.read()
    assert held_by(box) == set() and "user.name=New" in settings(user)


def test_where_readers_cannot_be_kept_out_it_is_saved_at_exit(exeat, user):
    if os.geteuid() != 0:
        pytest.skip("NOT TESTED: a file that cannot be leased; run the tests as root to cover it")
    config = make_repository(user) / ".git/config"
    # Only its owner can lease a file.
    os.chown(config, 0, user.gid)
    config.chmod(0o664)
    box = exeat.sandbox()
    box.output("sh", "-c", "git config user.name New; git --version")
    assert "New" not in config.read_text()
    assert held_by(box) == set() and "user.name=New" in settings(user)


@pytest.mark.parametrize("copy", ["cp -a . /tmp/copy", "tar c . | tar xC /tmp/copy"])
def test_a_copy_of_the_repository_has_a_configuration_of_its_own(exeat, user, copy):
    make_repository(user)
    user.run("git", "config", "a.b", "mine")
    before = settings(user)
    box = exeat.sandbox()
    assert box.output("sh", "-ec", f"""mkdir /tmp/copy; {copy}; cd /tmp/copy
        git config user.name Copy; git config a.b""") == "mine\n"
    assert warnings_of(box) == set() and settings(user) == before


@pytest.mark.parametrize("remover", ["host", "workload"])
def test_the_configuration_outlasts_the_hooks(exeat, user, remover):
    make_repository(user)
    user.run("git", "config", "a.b", "mine")
    box = exeat.sandbox()
    (user.run if remover == "host" else box.run)("rm", "-rf", ".git/hooks")
    eventually(lambda: box.run("git", "config", "a.b").stdout == "mine\n", lambda: "the setting")
    assert held_by(box) == set() and "a.b=mine" in settings(user)
