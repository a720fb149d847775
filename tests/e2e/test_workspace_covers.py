"""A cover that falls off, because the host replaced the file beneath it, is put back."""
import shutil

import pytest

from checks import CANARY, FAILURE
from workspace_checks import assert_guarded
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


def test_hidden_files_secrets_and_read_only_grants_are_covered_again(exeat, user):
    paths = [".env", "token", "settings"]
    files = [user.write(path, "old-value-of-the-file") for path in paths]
    box = exeat.sandbox(*exeat.policy(
        network={"allow": ["api.test"]}, files={"hide": [".env"], "read": ["settings"]},
        secrets={"TOKEN": {"from": {"file": str(files[1])}, "hosts": ["api.test"]}}))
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
