"""--ephemeral and files.state."""
import signal

import pytest

from checks import CANARY, FAILURE
from workspace_checks import warnings_of
from world.repositories import make_repository, snapshot

LAYERS = "~/.local/state/exeat/ephemeral"


def discarded(box):
    box.finish()
    return {(record["type"], record["path"]) for record in box.log.all("policy", action="discard")
            if "path" in record}


def keeping(exeat, *paths):
    return exeat.policy(files={"state": paths})


def test_an_ephemeral_run_changes_nothing_and_lists_what_it_would_have(exeat, user):
    for path in ("edited", "touched", "removed", "gone/file", "remade/old", "deep/file", ".envrc"):
        user.write(path, "before")
    before = snapshot(user.workspace)
    box = exeat.sandbox("--ephemeral")
    box.output("sh", "-ec", """
        printf after! >edited; touch touched deep/new; rm -r removed gone remade; echo >.envrc
        mkdir -p remade made/of/more; chmod +x deep/file""")
    assert box.read("edited") == "after!"
    expected = {"added": ["deep/new", "made/"], "changed": ["edited", "deep/file", ".envrc"],
                "deleted": ["removed", "gone/", "remade/old"]}
    changes = {(kind, path) for kind, paths in expected.items() for path in paths}
    assert discarded(box) == {(kind, f"{user.workspace}/{path}") for kind, path in changes}
    assert set(box.process.stderr.splitlines()) == {
        "exeat: thrown away: 2 added, 3 changed, 3 deleted",
        *(f"exeat: would have {kind} {path}" for kind, path in changes)}
    assert snapshot(user.workspace) == before
    assert list(user.path(LAYERS).iterdir()) == []


@pytest.mark.parametrize("cwd", ["~/main", "~/main/part", "~/side"])
def test_an_ephemeral_commit_reaches_no_repository(exeat, user, cwd):
    main = make_repository(user, "~/main", "part/file")
    user.run("git", "worktree", "add", "-q", "../side", cwd=main)
    before = snapshot(main), snapshot(user.path("~/side"))
    box = exeat.sandbox("--ephemeral", cwd=cwd)
    box.output("sh", "-ec", "echo >new; git add -A; git commit -qm second; git config core.pager x")
    assert "second" in box.output("git", "log")
    assert ("added", str(user.path(cwd) / "new")) in discarded(box)
    assert (snapshot(main), snapshot(user.path("~/side"))) == before


def test_an_ephemeral_run_still_hides_and_still_writes_to_grants(exeat, user):
    workspace = user.mkdir("~/odd, name: here")
    user.write(workspace / ".env", CANARY)
    results = user.mkdir(workspace / "out")
    box = exeat.sandbox("--ephemeral", *exeat.policy(files={"hide": [".env"], "write": ["out"]}),
                        cwd=workspace)
    assert box.read(".env") == ""
    box.write("out/result", "kept")
    assert discarded(box) == set()
    assert (results / "result").read_text() == "kept"


def test_the_list_of_changes_is_bounded(exeat):
    box = exeat.sandbox("--ephemeral")
    box.output("python3", "-ISc", "import os\nfor n in range(100001): os.mknod(str(n))")
    assert len(discarded(box)) == 1000
    assert box.process.stderr.count("would have") == 50
    assert "at least 100000 added" in box.process.stderr


def test_a_layer_is_removed_whatever_is_in_it(exeat, user):
    outside = user.write("~/outside/file", CANARY)
    exeat("run", "--ephemeral", "--", "python3", "-ISc", f"""if True:
        import os
        os.symlink("{outside.parent}", "link")
        os.mkfifo("fifo")
        for _ in range(3000):
            os.mkdir("deep")
            os.chdir("deep")
            os.chmod("..", 0)""").succeeded()
    assert list(user.path(LAYERS).iterdir()) == []
    assert outside.read_text() == CANARY


def test_the_layer_of_a_killed_run_is_removed_by_the_next_but_a_live_one_is_not(exeat, user):
    live, killed = exeat.sandbox("--ephemeral"), exeat.sandbox("--ephemeral")
    live.write("file", "live")
    tasks = killed.process.descendants()
    killed.process.signal(signal.SIGKILL)
    killed.await_status()
    assert all(task.ends() for task in tasks)
    exeat("run", "--ephemeral", "--", "true").succeeded()
    assert len(list(user.path(LAYERS).iterdir())) == 1
    assert live.read("file") == "live"


def test_a_workspace_that_would_hold_its_own_layer_is_refused(exeat, user):
    run = exeat("run", "--ephemeral", "--write", user.home, "--", "true", cwd="~/")
    assert run.status == FAILURE
    assert "XDG_STATE_HOME" in run.stderr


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
