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
def test_a_hidden_file_is_hidden_again_after_each_save(exeat, user, save):
    path = "keys/id"
    user.write(path, "old")
    box = exeat.sandbox(*exeat.policy(files={"hide": [path]}))
    for times in (1, 2):
        save(user, path, CANARY)
        await_restored(box, user, path, times)
        assert box.read(path) == ""
        assert_guarded(box, user, path)


def test_a_read_only_grant_is_read_only_again_after_a_save(exeat, user):
    user.write("settings", "old")
    box = exeat.sandbox("--read", "settings")
    save_by_rename(user, "settings", "new")
    eventually(lambda: box.run("test", "-w", "settings").returncode, lambda: "the cover")
    assert box.read("settings") == "new"
    assert_guarded(box, user, "settings")
    assert warnings_of(box) == set()


def test_a_replaced_system_file_is_replaced_again(exeat, user):
    # The world's own files in /etc are mounts, which cannot be saved by rename.
    script = 'mount --bind ~/etc /etc/ssh/ssh_config.d && exec "$@"'
    user.write("~/etc/site.conf", "# old")
    if not user.path("/etc/ssh/ssh_config.d").is_dir():
        pytest.skip("NOT TESTED: restoring a replaced file; install openssh-client")
    box = exeat.sandbox(via=["unshare", "-m", "sh", "-c", script, "-"])
    save_by_rename(user, "~/etc/site.conf", "# new")
    eventually(lambda: box.read("/etc/ssh/ssh_config.d/site.conf") == "# old", lambda: "the copy")


def test_covers_in_many_directories_are_restored(exeat, user):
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
    ("os.rename('.git/description', '.git/config')", ".git/config"),
    ("os.unlink('.git/config')", ".git/config"),
    ("assert libc.renameat2(-100, b'.git/hooks', -100, b'.git/info', 2) == 0",
     ".git/hooks"),
], ids=["replaced", "removed", "exchanged"])
def test_what_a_nested_sandbox_replaces_is_named(exeat, user, change, path):
    make_repository(user)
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
