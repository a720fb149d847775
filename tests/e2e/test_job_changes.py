"""--changes."""
import json
import os

import pytest

from checks import CANARY, FAILURE
from world import AuditLog
from world.repositories import make_repository, snapshot
from world.workloads import python

SAVED = "~/saved"


def save(exeat, *command, status=0, **options):
    process = exeat("run", "--ephemeral", "--changes", exeat.user.path(SAVED), *command, **options)
    assert process.status == status, process.stderr
    return process


def listed(user):
    lines = user.path(f"{SAVED}/changes.jsonl").read_text().splitlines()
    return {entry.pop("path"): entry for entry in map(json.loads, lines)}


def test_what_changed_is_saved_and_what_went_is_listed(exeat, user):
    for path in ("edited", "touched", "removed", "gone/file", "remade/old", "was-a-file",
                 "was-a-directory/file"):
        user.write(path, "before")
    before, log = snapshot(user.workspace), AuditLog(user.path("~/log"))
    process = save(exeat, "--audit", log.path, "sh", "-ec", """
        printf after >edited; touch touched; rm -r removed gone remade was-a-*
        mkdir -p remade made/empty was-a-file; printf new >was-a-file/new; : >was-a-directory
        printf run >made/tool; chmod 755 made/tool; printf odd >'made/"a\nb'""")
    assert {path: entry["change"] for path, entry in listed(user).items()} == {
        f"workspace/{path}": change for change, paths in {
            "added": ["made", "made/empty", "made/tool", 'made/"a\nb', "was-a-file/new"],
            "changed": ["edited", "was-a-file", "was-a-directory"],
            "deleted": ["removed", "gone", "remade/old"]}.items() for path in paths}
    saved = user.path(f"{SAVED}/workspace")
    assert {str(path.relative_to(saved)): path.is_dir() or path.read_text()
            for path in saved.rglob("*")} == {
        "edited": "after", "made": True, "made/empty": True, "made/tool": "run",
        'made/"a\nb': "odd", "was-a-file": True, "was-a-file/new": "new", "was-a-directory": ""}
    assert os.access(saved / "made/tool", os.X_OK) and saved.stat().st_uid == user.uid
    assert snapshot(user.workspace) == before and process.stderr == ""
    log.find("policy", action="save", path=str(user.path(SAVED)))


def test_changes_are_saved_after_a_timeout(exeat, user):
    save(exeat, *exeat.policy(limits={"time": "1s"}), "sh", "-c",
         "printf 'so far' >partial; exec sleep 60", status=124)
    assert user.path(f"{SAVED}/workspace/partial").read_text() == "so far"


def test_a_commit_outside_the_workspace_is_saved_under_its_own_path(exeat, user):
    main = make_repository(user, "~/main", "part/file")
    save(exeat, "sh", "-ec", "echo >new; git add new; git commit -qm second", cwd="~/main/part")
    assert listed(user)["workspace/new"]["change"] == "added"
    assert user.path(f"{SAVED}/root{main}/.git/COMMIT_EDITMSG").read_text() == "second\n"


def test_no_link_is_followed_and_none_that_leads_out_is_made(exeat, user):
    private = user.write("~/private/key", CANARY)
    user.write("replaced/key", "")
    within = {"d/up": "../file", "here": ".", "d/e/top": "../../here/file"}
    outward = {"key": private, "replaced": private.parent, "d/climb": "../../../private/key",
               "parent": "..", "chain": "here/../changes.jsonl"}
    save(exeat, "sh", "-ec", "rm -r replaced; mkdir -p d/e; printf own >file;" + "".join(
        f"ln -s {target} {name};" for name, target in {**within, **outward}.items()))
    entries, saved = listed(user), user.path(f"{SAVED}/workspace")
    for name, target in {**within, **outward}.items():
        entry = entries[f"workspace/{name}"]
        assert (entry["type"], entry["target"]) == ("link", str(target))
        assert entry["saved"] == os.path.lexists(saved / name) == (name in within), name
    assert (saved / "d/e/top").read_text() == "own"


def test_awkward_files_are_saved_and_do_no_harm(exeat, user):
    save(exeat, *python("""
        os.mkfifo("pipe")
        os.mkdir("closed")
        for name in ("closed/file", "setuid", "first", "sparse"):
            with open(name, "w") as file:
                file.write(name)
        os.truncate("sparse", 1 << 36)
        os.link("first", "second")
        if os.getuid():
            os.chmod("setuid", 0o6777)
        for name in ("closed/file", "closed", "."):
            os.chmod(name, 0)"""))
    saved, entries = user.path(f"{SAVED}/workspace"), listed(user)
    assert user.run("cat", saved / "closed/file") == "closed/file"
    assert entries["workspace/closed/file"]["mode"] == "0000"
    assert entries["workspace/pipe"]["type"] == "other" and not (saved / "pipe").exists()
    assert (saved / "setuid").stat().st_mode & 0o7022 == 0
    assert (saved / "first").samefile(saved / "second")
    sparse = (saved / "sparse").stat()
    assert sparse.st_size == 1 << 36 and sparse.st_blocks < 1000


def test_a_workload_cannot_write_where_its_changes_will_go(exeat, user):
    box = exeat.sandbox("--ephemeral", "--write", user.mkdir("out"), "--changes", "out/saved/")
    for attempt in ("ln -s /tmp out/saved/workspace", "rmdir out/saved", "mv out/saved out/aside"):
        assert box.run("sh", "-c", attempt).returncode != 0, attempt
    box.write("new", "text")
    box.finish()
    assert user.path("out/saved/workspace/new").read_text() == "text"


@pytest.mark.parametrize("flags, cause", [
    (["--changes", "new"], "add --ephemeral"),
    (["--ephemeral", "--changes", "full"], "not an empty directory"),
    (["--ephemeral", "--changes", "link"], "not an empty directory"),
    (["--ephemeral", "--changes", "link/new"], "could have made the link"),
    (["--ephemeral", "--changes", "/usr/new"], "cannot create it")])
def test_a_directory_that_will_not_do_stops_the_launch(exeat, user, flags, cause):
    user.write("full/file", "kept")
    empty = user.mkdir("~/empty")
    user.symlink("link", empty)
    process = exeat("run", *flags, "echo", "started")
    assert (process.status, process.stdout) == (FAILURE, "") and cause in process.stderr
    assert user.path("full/file").read_text() == "kept" and not list(empty.iterdir())


@pytest.mark.parametrize("depth, names, cause", [(15, 16000, "over 250000"), (17, 0, "too deep")])
def test_what_cannot_all_be_saved_fails_and_keeps_the_rest(exeat, user, depth, names, cause):
    process = save(exeat, *python("""
        os.mknod("shallow")
        for _ in range(int(args[0])):
            os.mkdir("d" * 255)
            os.chdir("d" * 255)
        os.mkfifo("pipe")
        for number in range(int(args[1])):
            os.link("pipe", str(number))""", depth, names), status=FAILURE)
    assert cause in process.stderr
    assert user.path(f"{SAVED}/workspace/shallow").exists()
