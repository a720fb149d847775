"""A cover that falls off, because the host replaced the file beneath it, is put back."""
import os
import shutil
import subprocess

import pytest

from checks import CANARY, FAILURE
from workspace_checks import assert_guarded, warnings_of
from world.guest import PYTHON
from world.repositories import make_repository
from world.waiting import eventually


def save_by_rename(user, path, text):
    user.write(f"{path}.new", text).rename(user.path(path))


def save_with_backup(user, path, text):
    user.path(path).rename(user.path(f"{path}~"))
    user.write("~/draft", text).rename(user.path(path))


def save_with_new_directory(user, path, text):
    shutil.rmtree(user.path(path).parent)
    user.write(f"~/draft/{user.path(path).name}", text).parent.rename(user.path(path).parent)


def await_restored(box, user, path, times=1):
    fields = {"warning": "cover-restored", "path": str(user.path(path))}
    eventually(lambda: len(box.log.all(**fields)) >= times,
               lambda: f"the cover of {path} in {box.log.text}")


@pytest.mark.parametrize("save", [save_by_rename, save_with_backup, save_with_new_directory])
def test_a_guarded_file_is_guarded_again_after_each_save(exeat, user, save):
    path = ".vscode/tasks.json"
    user.write(path, "old")
    box = exeat.sandbox()
    for times in (1, 2):
        save(user, path, f"version {times}")
        await_restored(box, user, path, times)
        assert box.read(path) == f"version {times}"
        assert_guarded(box, user, path)


def test_the_hosts_git_can_change_the_configuration_meanwhile(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    user.run("git", "config", "core.pager", "less")
    await_restored(box, user, ".git/config")
    assert_guarded(box, user, ".git/config")
    box.output("git", "config", "user.name", "New")
    assert user.run("git", "config", "core.pager") == "less\n"


def test_hidden_files_and_read_only_grants_are_covered_again(exeat, user):
    paths = [".env", "settings"]
    for path in paths:
        user.write(path, "old-value-of-the-file")
    box = exeat.sandbox(*exeat.policy(files={"hide": [".env"], "read": ["settings"]}))
    for path in paths:
        save_by_rename(user, path, CANARY)
        await_restored(box, user, path)
    assert box.run("cat", *paths).stdout == CANARY
    assert_guarded(box, user, *paths)


def test_a_replaced_system_file_is_replaced_again(exeat, user):
    # The world's own files in /etc are mounts, which cannot be saved by rename.
    script = 'mount --bind ~/etc /etc/ssh/ssh_config.d && exec "$@"'
    user.write("~/etc/site.conf", "# old")
    if not user.path("/etc/ssh/ssh_config.d").is_dir():
        pytest.skip("NOT TESTED: restoring a replaced file; install openssh-client")
    box = exeat.sandbox(via=["unshare", "-m", "sh", "-c", script, "-"])
    save_by_rename(user, "~/etc/site.conf", "# new")
    eventually(lambda: box.read("/etc/ssh/ssh_config.d/site.conf") == "# old", lambda: "the copy")


def test_more_directories_than_can_be_watched_are_polled(exeat, user):
    paths = [f"{number}/.env" for number in range(140)]
    for path in paths:
        user.write(path, "old")
    box = exeat.sandbox(*exeat.policy(files={"hide": paths}))
    save_by_rename(user, paths[-1], CANARY)
    await_restored(box, user, paths[-1])
    assert box.read(paths[-1]) == ""


def test_a_cover_that_cannot_be_restored_stops_the_sandbox(exeat, user):
    user.write(".env", "old")
    # The search for leaks needs a thread, which the limit refuses as it does the broker's child.
    box = exeat.sandbox(*exeat.policy(files={"hide": [".env"]}),
                        env={"ASAN_OPTIONS": "detect_leaks=0"})
    user.run("prlimit", "--pid", str(box.process.pid), "--nproc=0")
    save_by_rename(user, ".env", CANARY)
    assert box.await_status() == FAILURE
    assert f"{user.path('.env')} was replaced" in box.process.stderr


@pytest.mark.parametrize("blinding", ["chmod 000 ~", "chmod 000 ~/work", "mv ~/work ~/moved"])
def test_a_cover_is_restored_whatever_becomes_of_the_scratch_space_above(exeat, user, blinding):
    path = "~/work/app/.env"
    user.write(path, "old")
    box = exeat.sandbox(*exeat.policy(files={"hide": [".env"]}), cwd="~/work/app")
    box.output("sh", "-c", blinding)
    for times in (1, 2):
        save_by_rename(user, path, CANARY)
        await_restored(box, user, path, times)
        assert box.read(".env") == ""


@pytest.mark.parametrize("closed", [".", "keys"])
def test_closing_a_directory_above_a_cover_stops_the_sandbox(exeat, user, closed):
    user.write("keys/id", CANARY)
    run = exeat("run", *exeat.policy(files={"hide": ["keys/id"]}), "--",
                "sh", "-c", f"chmod 000 {closed}; exec sleep 600")
    user.path(closed).chmod(0o755)
    assert run.status == FAILURE
    assert f"cannot tell whether {user.path('keys')}" in run.stderr


# In a namespace that lacks the view's mounts, nothing is a mount point.
WITHOUT_THE_MOUNTS = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
workspace = os.open(".", os.O_PATH)
assert libc.unshare(0x10020000) == 0
assert libc.mount(b"/dev", b"/tmp", None, 0x5000, None) == 0
os.chdir("/tmp")
assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
os.fchdir(workspace)
exec(sys.argv[1])
"""


@pytest.mark.parametrize("change, path", [
    ("os.rename('other', '.envrc')", ".envrc"),
    ("os.unlink('.envrc')", ".envrc"),
    ("assert libc.renameat2(-100, b'.husky', -100, b'.vscode', 2) == 0", ".husky"),
], ids=["replaced", "removed", "exchanged"])
def test_what_a_nested_sandbox_replaces_is_named(exeat, user, change, path):
    for name in (".envrc", ".husky/pre-commit", ".vscode/tasks.json", "other"):
        user.write(name, name)
    policy = exeat.policy(sandbox={"nested": True})
    assert warnings_of(exeat.sandbox(*policy)) == set()
    run = exeat("run", *policy, "--", PYTHON, "-c", WITHOUT_THE_MOUNTS, change)
    run.succeeded()
    assert f"{user.path(path)}: it was replaced or removed" in run.stderr


@pytest.mark.parametrize("hidden", [".env", "link", "settings/.env"])
def test_with_nesting_nothing_that_could_be_renamed_is_hidden_unless_ephemeral(exeat, user, hidden):
    for path in (".env", "settings/.env", "~/shared/.env"):
        user.write(path, CANARY)
    user.symlink("link", "../shared/.env")
    policy = exeat.policy(sandbox={"nested": True},
                          files={"read": ["settings", "~/shared"], "hide": [hidden]})
    run = exeat("run", *policy, "--", "true")
    assert run.status == FAILURE
    assert f"could rename {user.path(hidden)}" in run.stderr
    assert exeat("run", *policy, "--ephemeral", "--", "cat", hidden).succeeded() == ""


def test_with_nesting_a_replaced_hidden_file_stops_the_sandbox(exeat, user):
    user.write("~/shared/.env", "old")
    box = exeat.sandbox(*exeat.policy(sandbox={"nested": True},
                                      files={"read": ["~/shared"], "hide": ["~/shared/.env"]}))
    save_by_rename(user, "~/shared/.env", CANARY)
    assert box.await_status() == FAILURE
    assert "cannot be hidden again" in box.process.stderr


def test_a_file_system_that_tells_of_no_change_is_polled_and_named(exeat, user):
    if not shutil.which("bindfs") or os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
        pytest.skip("NOT TESTED: a workspace on FUSE; it needs root, /dev/fuse and bindfs")
    # A change to the directory behind the mount is to FUSE what another client's is to NFS.
    server = user.write("~/server/.env", "old").parent
    mounted = user.mkdir("~/mounted")
    subprocess.run(["bindfs", "-o", "entry_timeout=0", server, mounted], check=True)
    user.cleanup.callback(subprocess.run, ["umount", "--lazy", mounted], check=True)
    box = exeat.sandbox(*exeat.policy(files={"hide": [".env"]}), cwd=mounted)
    box.log.find("policy", warning="foreign-file-system", path=str(mounted))
    (server / ".env").unlink()
    eventually(lambda: box.run("test", "-e", ".env").returncode, lambda: "the cover to fall off")
    user.write(server / ".env", CANARY)
    await_restored(box, user, mounted / ".env")
    assert box.read(".env") == ""
