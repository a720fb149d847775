"""Files that the host executes cannot be changed from inside, and new ones are named."""
import os

import pytest

from checks import CANARY, FAILURE
from workspace_checks import assert_guarded, let_files_age, warnings_of
from world.repositories import make_repository

EXECUTED = [".envrc", ".vscode/tasks.json", ".idea/workspace.xml", ".claude/settings.json",
            ".claude/hooks/stop", ".mcp.json", ".codex/config.toml", ".cursor/mcp.json",
            ".husky/pre-commit"]


def test_files_that_editors_shells_and_agents_execute_are_read_only(exeat, user):
    for path in EXECUTED:
        user.write(path, "the user's")
    box = exeat.sandbox()
    assert_guarded(box, user, *EXECUTED)
    assert box.read(".envrc") == "the user's"
    box.write(".vscode/notes", "harmless")
    assert warnings_of(box) == set()


@pytest.mark.parametrize("granted", [".envrc", ".husky/pre-commit"])
def test_a_grant_by_name_makes_that_one_writable(exeat, user, granted):
    paths = [".envrc", ".husky/pre-commit", ".husky/pre-push"]
    for path in paths:
        user.write(path, "the user's")
    box = exeat.sandbox("--write", granted, "--write", ".")
    box.write(granted, "changed")
    assert user.path(granted).read_text() == "changed"
    assert_guarded(box, user, *(path for path in paths if path != granted))
    assert warnings_of(box) == set()


def test_policy_files_in_use_are_read_only(exeat, user):
    user.write("policy.yaml", "include: [./team/rules.yaml]")
    user.write("team/rules.yaml", "network: {allow: [ok.test]}")
    assert_guarded(exeat.sandbox("-p", "./policy.yaml"), user, "policy.yaml", "team/rules.yaml")
    exeat.sandbox().write("policy.yaml", "")


def test_start_up_files_are_read_only_in_a_granted_home(exeat, user):
    paths = ["~/.bashrc", "~/.ssh/config", "~/.gitconfig", "~/.claude/settings.json"]
    for path in paths:
        user.write(path, "# the user's")
    box = exeat.sandbox("--write", user.home)
    assert_guarded(box, user, *paths)
    box.write(user.home / ".zshrc", "new")
    assert warnings_of(box) == {("executed-file", str(user.home / ".zshrc"))}


def test_links_are_guarded_with_their_targets(exeat, user):
    for path in ("env/dev", "editor/tasks.json", "dotfiles/bashrc"):
        user.write(path, "the user's")
    links = {".envrc": "env/dev", ".vscode": "editor", "~/.bashrc": "project/dotfiles/bashrc",
             ".mcp.json": "missing", ".idea": ".idea", ".cursor": "."}
    for name, target in links.items():
        user.symlink(name, target)
    let_files_age()
    box = exeat.sandbox()
    assert_guarded(box, user, ".envrc", "env/dev", "editor/tasks.json", "dotfiles/bashrc")
    box.run("rm", ".vscode", ".mcp.json", ".idea", ".cursor")
    assert {name: os.readlink(user.path(name)) for name in links} == links
    box.write("missing", "new")
    assert warnings_of(box) == {("executed-file", str(user.path("missing")))}


@pytest.mark.parametrize("path", [".vscode/tasks.json", ".git/modules/a/config", "a/b/.env"])
def test_closing_a_directory_does_not_shed_the_next_runs_covers(exeat, user, path):
    make_repository(user)
    user.write(path, f"# {CANARY}")
    closed = user.path(path.split("/")[0])
    policy = exeat.policy(files={"hide": ["a/b/.env"]})
    closed.chmod(0)
    run = exeat("run", *policy, "--", "true")
    closed.chmod(0o755)
    assert run.status == FAILURE
    assert f"cannot look in {closed}" in run.stderr


def test_new_files_are_named_at_exit(exeat, user):
    user.write("old/.envrc", "the user's")
    user.mkdir("old/src")
    user.write("edited/.envrc", "the user's")
    let_files_age()
    box = exeat.sandbox()
    box.output("sh", "-ec", """
        mkdir -p .vscode deep/er/.claude/hooks
        touch -d 2001-01-01 .envrc .vscode/tasks.json deep/er/.claude/hooks/stop old/src/harmless
        echo >>edited/.envrc""")
    named = [".envrc", ".vscode/tasks.json", "deep/er/.claude/hooks", "edited/.envrc"]
    assert warnings_of(box) == {("executed-file", str(user.path(path))) for path in named}
    for path in named:
        assert f"warning: {user.path(path)}: new or changed" in box.process.stderr


@pytest.mark.parametrize("old, script, path", [
    ("app/data/tasks.json", "mv app/data app/.vscode; touch app/.vscode", "app/.vscode/tasks.json"),
    ("node_modules/a/b/.envrc", "mv node_modules/a app", "app/b/.envrc"),
    ("app/data/config", "mv app/data app/.git", "app/.git"),
    ("a/b/config", "cd a/b; mkdir objects refs; touch HEAD", "a/b"),
])
def test_an_old_file_that_is_moved_into_place_is_named(exeat, user, old, script, path):
    user.write(old, "left by an earlier run")
    let_files_age()
    box = exeat.sandbox()
    box.output("sh", "-ec", script)
    assert warnings_of(box) == {("maybe-moved", str(user.path(path)))}


@pytest.mark.parametrize("granted, script", [
    ("out/log", "ln -sfn ../.git/hooks out/log"),
    ("out/log", "ln -sf ../.git/hooks/update.sample out/log"),
    ("out/config", "mv out aside; ln -s .git out"),
])
def test_a_grant_cannot_be_pointed_at_a_guarded_file_for_the_next_run(exeat, user, granted, script):
    make_repository(user)
    user.write(granted, "")
    exeat("run", "--write", granted, "--", "sh", "-ec", script).succeeded()
    for flags in ([], ["--read", "."]):
        run = exeat("run", *flags, "--write", granted, "--", "true")
        assert run.status == FAILURE
        assert f"leads to {user.path('.git')}" in run.stderr


def test_root_is_told_that_it_cannot_write_in_another_users_workspace(root_exeat, user):
    user.home.chmod(0o755)
    run = root_exeat("run", "--", "touch", "file", cwd=user.workspace)
    assert run.status == 1
    assert f"cannot write in {user.workspace}, which belongs to user {user.uid}" in run.stderr
    assert root_exeat("run", "--", "touch", "file").stderr == ""


def test_denials_cannot_crowd_new_files_off_the_screen(exeat, user):
    run = exeat("run", "--", "sh", "-c", "touch .envrc; seq -f %g.no.test 250 | xargs getent hosts")
    assert "more than fits here" in run.stderr
    assert f"warning: {user.path('.envrc')}" in run.stderr


def test_a_hostile_name_is_printed_as_text(exeat):
    run = exeat("run", "--", "sh", "-c", 'mkdir "$1"; touch "$1/.envrc"', "-", "a\x1b[2J\nb")
    assert "a\\x1b[2J\\x0ab/.envrc" in run.stderr


def test_the_search_follows_no_link(exeat, user):
    box = exeat.sandbox()
    outside = user.write("~/elsewhere/.envrc", "new, but not the workload's").parent
    box.output("ln", "-s", outside, "link")
    assert warnings_of(box) == set()


@pytest.mark.parametrize("script", [
    "seq 10001 | xargs mkdir",
    "python3 -ISc 'import os\nfor n in range(200001): os.mknod(str(n))'",
    "seq 101 | xargs mkdir; seq -f %g/.envrc 101 | xargs touch",
    "mkdir closed; chmod 300 closed",
    "mkdir node_modules; cd node_modules; seq 50001 | xargs mkdir",
    "mkdir .git; cd .git; seq 100001 | xargs touch",
    "mkdir .git; cd .git; seq -f /%g 21 | xargs ln -st .",
], ids=["directories", "entries", "findings", "closed", "packages", "git-entries", "git-links"])
def test_a_search_that_is_cut_short_says_so(exeat, user, script):
    box = exeat.sandbox()
    box.output("sh", "-ec", f"touch .envrc; {script}")
    found = warnings_of(box)
    user.run("chmod", "-R", "u+r", ".")
    assert ("executed-file", str(user.path(".envrc"))) in found
    assert [kind for kind, _ in found].count("search-incomplete") == 1
    assert len(found) <= 101


def test_too_many_files_to_guard_stop_the_launch(exeat, user):
    for number in range(2049):
        user.symlink(f".husky/{number}", user.write(f"scripts/{number}", ""))
    run = exeat("run", "--", "true")
    assert run.status == FAILURE
    assert "more than 2048" in run.stderr


def test_mounts_follow_the_rules_and_not_the_files(exeat, user):
    def mounts():
        box = exeat.sandbox(*exeat.policy(files={"hide": ["data"]}))
        count = len(box.read("/proc/self/mountinfo").splitlines())
        assert warnings_of(box) == set()
        return count

    make_repository(user)
    user.mkdir("data")
    few = mounts()
    user.run("sh", "-c", "seq 50000 | xargs touch; seq -f d%g 10001 | xargs mkdir", cwd="data")
    assert mounts() == few
