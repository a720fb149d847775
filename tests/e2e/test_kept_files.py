"""What outlives a run though it is not in the workspace: files.state, and granted files."""
import contextlib
import hashlib
import sqlite3

import pytest

from checks import CANARY, FAILURE
from workspace_checks import killed, warnings_of
from world.waiting import eventually

SAVE = 'printf %s "$2" >"$1.tmp" && mv "$1.tmp" "$1"'
REWRITE = 'printf %s "$2" >"$1"'


def await_text(read, text):
    eventually(lambda: read() == text, lambda: f"{text!r}, not {read()!r}")


def slots(user):
    return "".join(path.read_text()
                   for path in user.path("~/.local/state/exeat/workspaces").glob("*/t.json-*"))


def other_version(box, user, file):
    """Ends the run, which must have told of a conflict."""
    assert warnings_of(box) == {("conflict", str(file))}
    [copy] = user.path("~/.local/state/exeat/kept").glob(f"*{file}")
    assert str(copy) in box.process.stderr
    return copy.read_text()


def keeping(exeat, *paths):
    return exeat.policy(files={"state": paths})


def test_state_is_kept_for_one_workspace_apart_from_the_hosts(exeat, user):
    hosts = user.write("~/.cache/pip/wheel", CANARY), user.write("~/.agentrc", CANARY)
    policy = keeping(exeat, "~/.cache/pip", "~/.cache/pip/inner", "~/.agentrc", "~/.a/b/new.json")
    count = """
        for file in ~/.cache/pip/wheel ~/.agentrc ~/.a/b/new.json ~/.cache/other; do
            (cat $file; printf x) >$file.new; mv $file.new $file; cat $file; echo
        done 2>/dev/null"""

    def run(*flags, cwd="."):
        return exeat("run", *policy, *flags, "--", "sh", "-c", count, cwd=cwd).succeeded().split()

    assert run() == ["x", "x", "x", "x"]
    assert run("--ephemeral") == ["xx", "xx", "xx", "x"]
    assert run() == ["xxx", "xxx", "xxx", "x"]
    assert run(cwd=user.mkdir("~/other")) == ["x", "x", "x", "x"]
    assert [file.read_text() for file in hosts] == [CANARY] * 2


def test_grants_show_within_a_kept_directory_and_no_link_misleads_them(exeat, user):
    given, outside = user.write("~/.tool/bin/deep/program", "given"), user.mkdir("~/outside")
    policy = keeping(exeat, "~/.tool")
    assert exeat("run", *policy, "--read", given, "--", "cat", given).succeeded() == "given"
    exeat("run", *policy, "--", "sh", "-c", "rm -r ~/.tool/bin; ln -s ~/outside ~/.tool/bin")
    run = exeat("run", *policy, "--read", given, "--", "true")
    assert run.status == FAILURE
    assert "start afresh" in run.stderr
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("script", [
    "ln -sf ~/outside $1", "rm $1; mkfifo $1", "truncate -s 65M $1"])
def test_only_a_regular_file_of_bounded_size_is_kept(exeat, user, script):
    user.write("~/outside", CANARY)
    policy, file = keeping(exeat, "~/state.json"), user.home / "state.json"
    exeat("run", *policy, "--", "sh", "-c", f"echo kept >{file}").succeeded()
    box = exeat.sandbox(*policy)
    box.output("sh", "-c", script, "-", file)
    assert warnings_of(box) == {("state-not-kept", str(file))}
    assert exeat.sandbox(*policy).read(file) == "kept\n"


def test_a_directory_in_the_workspace_can_be_kept_apart(exeat, user):
    user.write("node_modules/hosts", "")
    policy = keeping(exeat, "node_modules")
    exeat("run", *policy, "--", "touch", "node_modules/inside").succeeded()
    assert exeat.sandbox(*policy).listdir("node_modules") == ["inside"]
    assert not user.path("node_modules/inside").exists()


@pytest.mark.parametrize("path, message", [
    (".", "shared already"), ("notes.json", "name its directory"), ("absent", "create it there"),
    ("/proc/sys", "has its own")])
def test_state_that_cannot_be_kept_is_an_error(exeat, user, path, message):
    run = exeat("run", *keeping(exeat, path), "--", "true")
    assert run.status == FAILURE
    assert message in run.stderr
    assert list(user.workspace.iterdir()) == []


@pytest.mark.parametrize("script", [SAVE, REWRITE, f"rm -r ~/.a; mkdir -p ~/.a/b; {SAVE}"],
                         ids=["renamed", "in place", "in a new directory"])
def test_state_is_written_back_as_it_changes_and_survives_a_kill(exeat, user, script):
    policy, file = keeping(exeat, "~/.a/b/t.json"), user.home / ".a/b/t.json"
    box = exeat.sandbox(*policy)
    for text in ("one", "two"):
        box.output("sh", "-c", script, "-", file, text)
        await_text(lambda: slots(user), text)
    killed(box)
    assert exeat.sandbox(*policy).read(file) == "two"


@pytest.mark.parametrize("before", ["true", "printf old >~/.t.json"])
def test_an_idle_run_overwrites_no_state(exeat, user, before):
    policy, file = keeping(exeat, "~/.t.json"), user.home / ".t.json"
    exeat("run", *policy, "--", "sh", "-c", before).succeeded()
    idle = exeat.sandbox(*policy)
    exeat("run", *policy, "--", "sh", "-c", SAVE, "-", file, "new").succeeded()
    assert warnings_of(idle) == set()
    assert slots(user) == "new"


def test_state_that_two_runs_change_is_kept_twice(exeat, user):
    policy, file = keeping(exeat, "~/.t.json"), user.home / ".t.json"
    slower = exeat.sandbox(*policy)
    exeat("run", *policy, "--", "sh", "-c", SAVE, "-", file, "first").succeeded()
    slower.write(file, "second")
    slower.log.find("policy", warning="conflict")
    slower.write(file, "third")
    assert other_version(slower, user, file) == "third"
    assert exeat.sandbox(*policy).read(file) == "first"


def test_state_that_is_removed_stays_removed(exeat, user):
    policy = keeping(exeat, "~/.t.json")
    exeat("run", *policy, "--", "sh", "-c", "echo old >~/.t.json").succeeded()
    exeat("run", *policy, "--", "sh", "-c", "rm ~/.t.json").succeeded()
    assert ".t.json" not in exeat.sandbox(*policy).listdir(user.home)


def test_the_state_folder_of_the_first_release_is_read(exeat, user):
    def slot(path):
        return f"{path.name.lstrip('.')}-{hashlib.sha256(bytes(path)).hexdigest()[:32]}"

    file = user.home / ".t.json"
    user.write(f"~/.local/state/exeat/workspaces/{slot(user.workspace)}/{slot(file)}", "old", 0o600)
    assert exeat.sandbox(*keeping(exeat, "~/.t.json")).read(file) == "old"


@pytest.mark.parametrize("script", [SAVE, REWRITE, 'sed -i "s/.*/$2/" "$1"',
                                    f'mv "$1" "$1~"; {REWRITE}; rm "$1~"'],
                         ids=["renamed", "in place", "sed", "as vim does"])
def test_a_granted_file_can_be_saved_in_any_way(exeat, user, script):
    file, neighbour = user.write("~/.t.json", "old"), user.write("~/.other", CANARY)
    box = exeat.sandbox("--write", file)
    for text in ("longer", "new"):
        box.output("sh", "-c", script, "-", file, text)
        await_text(file.read_text, text)
    assert box.run("cat", neighbour).stdout == ""
    assert warnings_of(box) == set()
    assert sorted(path.name for path in user.home.glob(".*")) == [".local", ".other", ".t.json"]


def test_a_granted_file_keeps_its_mode_and_its_other_names(exeat, user):
    file = user.write("~/.t.json", "old", 0o640)
    user.run("ln", file, "alias")
    exeat("run", "--write", file, "--", "sed", "-i", "s/old/new/", file).succeeded()
    assert (user.path("alias").read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_granted_file_is_written_back_to_its_source_from_another_place(exeat, user):
    file = user.write("~/out/result", "")
    exeat("run", "--write", f"{file}:/tmp/a/b", "sh", "-c", SAVE, "-", "/tmp/a/b", "x").succeeded()
    assert file.read_text() == "x"


@pytest.mark.parametrize("script", [SAVE, REWRITE], ids=["renamed", "in place"])
def test_the_hosts_edit_of_a_granted_file_shows_inside(exeat, user, script):
    file = user.write("~/.t.json", "old")
    box = exeat.sandbox("--write", file)
    user.run("sh", "-c", script, "-", file, "edited")
    await_text(lambda: box.read(file), "edited")
    box.output("sed", "-i", "s/edited/edited twice/", file)
    assert warnings_of(box) == set()
    assert file.read_text() == "edited twice"


@pytest.mark.parametrize("has_come_in", [False, True])
def test_an_edit_that_the_workload_has_not_read_is_not_overwritten(exeat, user, has_come_in):
    file = user.write("~/.t.json", "old")
    box = exeat.sandbox("--write", file)
    user.run("sh", "-c", SAVE, "-", file, "the host's")
    if has_come_in:
        await_text(lambda: box.output("stat", "-c%s", file), "10\n")
    box.output("sh", "-c", SAVE, "-", file, "the workload's")
    assert other_version(box, user, file) == "the workload's"
    assert file.read_text() == "the host's"


def test_a_granted_file_can_grow_past_what_is_written_back_at_once(exeat, user):
    file = user.write("~/out", "")
    exeat("run", "--write", file, "sh", "-c", "truncate -s 65M ~/out; echo end >>~/out").succeeded()
    assert file.read_bytes() == bytes(65 << 20) + b"end\n"


@pytest.mark.parametrize("script", ["rm $1", "ln -sf ~/.other $1", "rm $1; mkdir $1"])
def test_a_granted_file_stays_a_file_on_the_host(exeat, user, script):
    file = user.write("~/.t.json", "old")
    user.write("~/.other", CANARY)
    box = exeat.sandbox("--write", file)
    box.output("sh", "-c", script, "-", file)
    assert warnings_of(box) == {("not-kept", str(file))}
    assert file.read_text() == "old" and not file.is_symlink()


def test_a_granted_database_is_the_hosts_own_file(exeat, user):
    file = user.write("~/data.db", "")
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("create table t (a)")
    box = exeat.sandbox("--write", file)
    assert int(box.output("stat", "-c%i", file)) == file.stat().st_ino


def test_a_granted_file_that_is_hidden_is_not_copied_in(exeat, user):
    file = user.write("~/.t.json", CANARY)
    assert exeat("run", "--write", file, "--hide", file, "cat", file).succeeded() == ""
    assert file.read_text() == CANARY
