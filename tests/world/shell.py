"""Running commands in a workload that only bytes can reach, such as a virtual machine."""
import itertools
import re
import socket
from typing import Any, NamedTuple, Sequence

from .audit import AuditLog
from .exeat import Exeat
from .process import Argument
from .waiting import DEADLINE, eventually

# Each line of its input is a number and a command.
LOOP = """while read -r number command; do
    (eval "$command") </dev/null 2>&1 && status=0 || status=$?
    printf '\\1%s %s\\n' "$number" $status
done"""
# Emulated, and on a loaded machine.
GUEST_DEADLINE = 120 + 2 * DEADLINE


class Result(NamedTuple):
    status: int
    output: str


class Shell:
    """`exeat run FLAGS -- COMMAND`, where the command gives its standard streams to LOOP."""

    def __init__(self, exeat: Exeat, flags: Sequence[Argument],
                 command: Sequence[Argument] = ("sh", "-c", LOOP), **options: Any) -> None:
        log = exeat.user.mkdir("~/logs") / f"shell-{id(self)}.jsonl"
        self._input, theirs = socket.socketpair()
        exeat.user.cleanup.enter_context(self._input)
        with theirs:
            self.process = exeat.start("run", "--audit", log, *flags, "--", *command,
                                       stdin=theirs.fileno(), **options)
        self.log = AuditLog(log, lambda: self.process.ends(0))
        self._numbers = itertools.count()

    def run(self, command: str) -> Result:
        number, start = next(self._numbers), len(self.process.output)
        ending = re.compile(rb"(.*)\x01%d (\d+)\n" % number, re.DOTALL)
        self._input.sendall(f"{number} {' '.join(command.split())}\n".encode())
        eventually(lambda: ending.match(self.process.output, start) or self.process.ends(0),
                   lambda: f"{command!r} in {self.process!r}", GUEST_DEADLINE)
        found = ending.match(self.process.output, start)
        assert found, f"the workload is gone: {self.process!r}"
        return Result(int(found[2]), found[1].decode(errors="replace"))

    def finish(self) -> int:
        """Ends its input, and returns exeat's status."""
        self._input.shutdown(socket.SHUT_WR)
        self.process.ends(GUEST_DEADLINE)
        return self.process.status

    def output(self, command: str) -> str:
        result = self.run(command)
        assert result.status == 0, f"{command}: {result}\n{self.process.stderr}"
        return result.output
