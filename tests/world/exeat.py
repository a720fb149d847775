"""Running the program under test as some user."""
import itertools
import json
import os
import re
from pathlib import Path
from typing import Any, Mapping, Sequence
from unittest import SkipTest

from .audit import AuditLog
from .guest import Guest
from .process import Argument, Process, Task
from .user import User

# The gate cannot open files and init sees other ones, so standard error is the only place where
# the reports of all three processes arrive.
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def _assert_no_sanitizer_report(process: Process) -> None:
    assert not SANITIZER_REPORT.search(process.stderr), process.stderr


def _skip_without_attributes(home: Path) -> None:
    try:
        os.setxattr(home, "user.probe", b"")
    except OSError as error:
        raise SkipTest("NOT TESTED: overlays; homes here are on tmpfs, which has extended "
                       "attributes only from Linux 6.6") from error


class Exeat:
    """Keyword options are those of User.start, and `under`: a command that executes exeat."""

    def __init__(self, program: Path, user: User) -> None:
        self.program = program
        self.user = user
        self._serial = itertools.count(1)

    def start(self, *args: Argument, under: Sequence[str] = (), **options: Any) -> Process:
        if {"--ephemeral", "--review", "--rootfs", "--image"} & set(args):
            state = self.user.path("~/.local/state")
            _skip_without_attributes(state if state.is_mount() else self.user.home)
        process = self.user.start(*under, self.program, *args, **options)
        self.user.cleanup.callback(_assert_no_sanitizer_report, process)
        return process

    def __call__(self, *args: Argument, **options: Any) -> Process:
        """Run `exeat ARGS` to its end."""
        return self.start(*args, **options).finished()

    def policy(self, **sections: object) -> list[str]:
        """Save a policy outside the workspace, and return the flags that name it."""
        # JSON is YAML.
        path = self.user.write(f"~/policies/{next(self._serial)}.yaml", json.dumps(sections))
        return ["--policy", str(path)]

    def sandbox(self, *flags: Argument, **options: Any) -> "Sandbox":
        """Start `exeat run FLAGS` with a workload that does what the test tells it."""
        log = self.user.mkdir("~/logs") / f"{next(self._serial)}.jsonl"
        return Sandbox(self, flags, log, options)


class Sandbox(Guest):
    """Unless the test has ended it, it must still be able to exit with 0 when the test is over."""

    def __init__(self, exeat: Exeat, flags: Sequence[Argument], log: Path,
                 options: Mapping[str, Any]) -> None:
        def start(command: list[str], stdin: int) -> Process:
            return exeat.start("run", "--audit", log, *flags, "--", *command, stdin=stdin,
                               **options)

        super().__init__(start, exeat.user.cleanup)
        self.log = AuditLog(log, lambda: self.process.ends(0))
        self._status_taken = False
        exeat.user.cleanup.callback(lambda: self._status_taken or self.finish())

    def await_status(self) -> int:
        """For tests that end the sandbox by other means than finish()."""
        self._status_taken = True
        return self.process.status

    def tasks(self) -> dict[str, Task]:
        """exeat's own processes: broker, gate and init."""
        named = {task.name: task for task in reversed(self.process.descendants())}
        return {"broker": self.process, "gate": named["exeat-gate"], "init": named["exeat-init"]}
