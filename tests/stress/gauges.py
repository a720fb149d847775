"""What exeat's own processes hold and have spent."""
import json
import os
from collections import Counter
from pathlib import Path
from typing import Iterable

from world import AuditLog, eventually
from world.process import Task

INODE_COLUMN = 9
# The gate's spare pipes, and what the broker opens for its first look-up and its first caller.
LAZY_DESCRIPTORS = 2 * 4 + 2


class Gauges:
    def __init__(self, tasks: Iterable[Task]) -> None:
        self._tasks = list(tasks)

    def kibibytes(self) -> int:
        """Resident memory that no file backs. The kernel's, for sockets, is not included."""
        return sum(task.kibibytes("RssAnon") for task in self._tasks)

    def peak_kibibytes(self) -> int:
        return sum(task.kibibytes("VmHWM") for task in self._tasks)

    def descriptors(self) -> int:
        # Only root may list the gate's. From Linux 6.2 the directory's size is their number.
        return sum((task.proc / "fd").stat().st_size or len(os.listdir(task.proc / "fd"))
                   for task in self._tasks)

    def cpu_seconds(self) -> float:
        return sum(int((thread / "schedstat").read_text().split()[0])
                   for task in self._tasks for thread in (task.proc / "task").iterdir()) / 1e9

    def await_descriptors(self, most: int) -> None:
        eventually(lambda: self.descriptors() <= most,
                   lambda: f"at most {most} descriptors, not {self.descriptors()}")


def host_is_quiet() -> bool:
    """No process on the host has a TCP socket."""
    rows = (row for table in ("tcp", "tcp6")
            for row in Path("/proc/thread-self/net", table).read_text().splitlines()[1:])
    return all(row.split()[INODE_COLUMN] == "0" for row in rows)


def tally(log: AuditLog, *fields: str) -> Counter[tuple[object, ...]]:
    """How often each combination of these fields occurred, folded records included."""
    found: Counter[tuple[object, ...]] = Counter()
    with log.path.open() as lines:
        for record in map(json.loads, lines):
            found[tuple(map(record.get, fields))] += record.get("count", 1)
    return found
