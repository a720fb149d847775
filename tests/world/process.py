"""A started program, its output and its descendants."""
import contextlib
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Mapping, Sequence, Union

from .waiting import DEADLINE, eventually

Argument = Union[str, Path]
Input = Union[bytes, int]


def _contents(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def _ended_within(pidfd: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(pidfd, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


class Task:
    """Any live process, held by a descriptor so that a reused number cannot mislead."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.proc = Path("/proc", str(pid))
        self._pidfd = open(os.pidfd_open(pid), "rb", buffering=0)

    def __del__(self) -> None:
        if hasattr(self, "_pidfd"):
            self._pidfd.close()

    def fields(self, file: str = "status") -> dict[str, str]:
        lines = (self.proc / file).read_text().splitlines()
        return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}

    def kibibytes(self, field: str, file: str = "status") -> int:
        return int(self.fields(file)[field].split()[0])

    @property
    def name(self) -> str:
        return self.fields()["Name"]

    def descendants(self) -> list["Task"]:
        children: dict[int, list[int]] = {}
        for entry in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                parent = Path("/proc", entry, "stat").read_text().rpartition(")")[2].split()[1]
                children.setdefault(int(parent), []).append(int(entry))
        pids, found = list(children.get(self.pid, [])), []
        for pid in pids:
            pids += children.get(pid, [])
            with contextlib.suppress(ProcessLookupError):
                found.append(Task(pid))
        return found

    def signal(self, number: int) -> None:
        signal.pidfd_send_signal(self._pidfd.fileno(), number)

    def ends(self, within: float = DEADLINE) -> bool:
        return _ended_within(self._pidfd.fileno(), within)


class Process(Task):
    """Output goes to files, so a program never blocks on a test that is not reading."""

    def __init__(self, argv: Sequence[Argument], env: Mapping[str, str], cwd: Path,
                 stdin: Input = b"") -> None:
        self.argv = [str(argument) for argument in argv]
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        with tempfile.TemporaryFile() as given:
            if isinstance(stdin, bytes):
                os.pwrite(given.fileno(), stdin, 0)
                stdin = given.fileno()
            self._child = subprocess.Popen(self.argv, env=env, cwd=cwd, start_new_session=True,
                                           stdin=stdin, stdout=self._stdout, stderr=self._stderr)
        super().__init__(self._child.pid)

    def __repr__(self) -> str:
        return f"<status {self._child.poll()}, stdout {self.stdout!r}, stderr {self.stderr!r}>"

    @property
    def output(self) -> bytes:
        return _contents(self._stdout)

    @property
    def stdout(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return _contents(self._stderr).decode(errors="replace")

    def finished(self) -> "Process":
        assert self.ends(), f"still running: {self!r}"
        return self

    @property
    def status(self) -> int:
        """Waits for the end. Death by a signal is negative, unlike an exit with 128 + signal."""
        return self.finished()._child.wait()

    def succeeded(self) -> str:
        """Insist on status 0, and return standard output."""
        assert self.status == 0, f"status {self.status}\n{self.stdout}{self.stderr}"
        return self.stdout

    def await_output(self, text: str) -> None:
        eventually(lambda: text in self.stdout or self.ends(0), lambda: f"{text!r} from {self!r}")
        assert text in self.stdout, repr(self)

    def close(self) -> None:
        if self._child.poll() is None:
            for task in (self, *self.descendants()):
                with contextlib.suppress(ProcessLookupError):
                    task.signal(signal.SIGKILL)
        self._child.wait()
        self._stdout.close()
        self._stderr.close()
