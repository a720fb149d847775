"""--ephemeral."""
import signal

import pytest

from checks import CANARY, FAILURE
from world.repositories import make_repository, snapshot

LAYERS = "~/.local/state/exeat/ephemeral"


def discarded(box):
    box.finish()
    return {(record["type"], record["path"]) for record in box.log.all("policy", action="discard")
            if "path" in record}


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
