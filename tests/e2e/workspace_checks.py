"""What the tests of the workspace's protection share."""
import os
import signal
import time
from pathlib import Path

import pytest

from world.waiting import eventually

CLOCK_REALTIME_COARSE = 5

TAMPER = """
    echo changed >>"$1"; chmod 777 "$1"; ln "$1" alias && echo changed >>alias
    echo changed >other; mv -f other "$1"; rm -f "$1" other; ln -sfn elsewhere "$1"
    path=$1
    while [ "$path" != . ] && [ "$path" != / ]; do
        python3 -ISc 'import os, sys; os.rename(sys.argv[1], sys.argv[1] + ".aside")' "$path"
        path=$(dirname "$path")
    done"""


def assert_guarded(box, user, *paths):
    for path in paths:
        file = user.path(path)
        before = file.read_bytes(), file.lstat().st_mode, file.lstat().st_ino
        box.run("sh", "-c", TAMPER, "-", file)
        assert (file.read_bytes(), file.lstat().st_mode, file.lstat().st_ino) == before, path


def warnings_of(box):
    """Ends the run."""
    box.finish()
    return {(record["warning"], record["path"]) for record in box.log.all("policy")
            if "warning" in record}


def killed(box):
    """Kills the broker, and waits for every process of the run."""
    tasks = box.process.descendants()
    box.process.signal(signal.SIGKILL)
    box.await_status()
    assert all(task.ends() for task in tasks)


def let_files_age():
    """A file that was stamped in the clock's tick in which a run begins counts as new."""
    now = time.time()
    eventually(lambda: time.clock_gettime(CLOCK_REALTIME_COARSE) > now, lambda: "the next tick")


def held_by(box):
    """Ends the run, and gives what it names as held back."""
    return {path for warning, path in warnings_of(box) if warning == "held"}


def contents(file):
    return file.read_text() if file.exists() else None


def await_on_host(user, path, *texts):
    """While the run lasts, a file that the host lacks has a stand-in that says nothing."""
    file = user.path(path)
    eventually(lambda: not file.is_symlink() and contents(file) in texts,
               lambda: f"one of {texts} in {file}, which has {contents(file)!r}")


def await_inside(box, path, text):
    eventually(lambda: box.run("cat", path).stdout == text, lambda: f"{text!r} in {path} inside")


def copy_husky(user, path):
    """Puts the real package there, for npm to install from."""
    package = Path(f"/var/tmp/exeat-test-husky-{os.geteuid()}/node_modules/husky")
    if not package.is_dir():
        pytest.skip("NOT TESTED: husky, which ./dev deps installs with npm")
    for file in package.iterdir():
        user.write(f"{path}/{file.name}", file.read_bytes(), file.stat().st_mode & 0o777)
