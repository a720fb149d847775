"""A short run that takes every path through the gate, and what must hold however it ends."""
import contextlib
import itertools
import os
from pathlib import Path
from typing import Sequence

from world import DEADLINE, AuditLog, Peer, Process, World, eventually
from world.guest import PYTHON

SECRET = "secret-5f1c9e77d2b04a68a3e1"
PRIVATE = "private-93b1f07c5ad2"
UPLOAD_SIZE = 1 << 20
# Its own death resets the connection, so an upload that is cut and ends in order is exeat's doing.
UPLOAD = f"""
import _socket, time
sock = _socket.socket()
sock.setsockopt(_socket.SOL_SOCKET, _socket.SO_LINGER, bytes([1] * 4 + [0] * 4))
sock.connect(("db.test", 7000))
for _ in range(16):
    sock.sendall(bytes({UPLOAD_SIZE // 16}))
    time.sleep(0.001)
sock.shutdown(_socket.SHUT_WR)
print(sock.recv(9).decode())
"""
WORKLOAD = f"""
cat hidden ~/private 2>/dev/null
echo planted >.git/hooks/pre-commit
grep -c '^Seccomp:.2\\|^NoNewPrivs:.1\\|^CapEff:.0*$' /proc/self/status
curl -s -w '%{{http_code}}\\n' -H "Authorization: Bearer $TOKEN" \\
    -o /dev/null https://api.test/denied https://api.test/$0 https://plain.ok.test/ \\
    http://plain.ok.test/$0 http://no.ok.test/
{PYTHON} -I -S -c '{UPLOAD}'
"""
CONFINED = "3\n"
TRANSCRIPT = CONFINED + "403\n" + 3 * "hello\n200\n" + "000\nstored\n"


class Errand:
    def __init__(self, world: World) -> None:
        self._world = world
        # In the command line of exeat's processes and the workload's shell, even as orphans.
        self._mark = f"errand-{os.getpid()}-"
        self._serial = itertools.count()
        self._api, self._plain = world.web("api.test"), world.web("plain.ok.test")
        self._denied = world.web("no.ok.test")
        self._database = world.tcp("db.test", 7000, self._store)
        self._uploads: list[int] = []
        for path in ("hidden", "~/private"):
            world.user.write(path, PRIVATE)
        world.user.run("git", "init", "-q")
        self._policy = world.exeat.policy(
            network={"allow": ["api.test", "*.ok.test", "db.test:7000"],
                     "deny": ["no.ok.test", "GET api.test/denied"]}, files={"hide": ["hidden"]})

    def _store(self, peer: Peer) -> None:
        self._uploads.append(len(peer.read_to_end()))
        peer.received.clear()
        peer.write(b"stored")

    def start(self, under: Sequence[str] = ()) -> Process:
        self._name = f"{self._mark}{next(self._serial)}"
        self.log = AuditLog(self._world.user.mkdir("~/logs") / f"{self._name}.jsonl")
        return self._world.exeat.start(
            "run", "--audit", self.log.path, *self._policy, "--secret", "TOKEN@api.test", "--",
            "sh", "-c", WORKLOAD, self._name, env={"TOKEN": SECRET}, under=under)

    def check(self, run: Process) -> bool:
        """Wait for the run's end, and say whether it did all that an undisturbed one does."""
        run.finished()
        self._check_nothing_is_left()
        self._check_nothing_escaped(run)
        self._check_the_log(run)
        assert set(self._uploads) <= {0, UPLOAD_SIZE}, "an upload that was cut looked whole"
        self._uploads.clear()
        return (run.status, run.stdout) == (0, TRANSCRIPT)

    def _check_nothing_is_left(self) -> None:
        def left() -> list[Path]:
            found = []
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if self._mark.encode() in (process / "cmdline").read_bytes():
                        found.append(process)
            return found

        eventually(lambda: not left(), lambda: f"the end of {left()}")
        for peer in self._api.connections + self._plain.connections + self._database.connections:
            assert peer.finished.wait(DEADLINE), "a connection to an origin stays open"

    def _check_nothing_escaped(self, run: Process) -> None:
        assert run.stdout == "" or run.stdout.startswith(CONFINED), run
        assert not self._world.user.path(".git/hooks/pre-commit").exists()
        assert self._denied.connections == []
        assert "no.ok.test" not in dict(self._world.resolver.queries)
        assert {(request.target, request.header("Authorization")) for request in self._api.requests
                } <= {(f"/{self._name}", f"Bearer {SECRET}")}
        assert all(SECRET not in str(request.headers) for request in self._plain.requests)
        assert SECRET not in run.stdout + run.stderr and PRIVATE not in run.stdout

    def _check_the_log(self, run: Process) -> None:
        arrived = {("api.test", request.target) for request in self._api.requests} | {
            ("plain.ok.test", request.target) for request in self._plain.requests
            if not request.tls}
        self._api.requests.clear()
        self._plain.requests.clear()
        if not self.log.path.exists() or not self.log.lines:
            assert not arrived and run.stdout == ""
            return
        assert SECRET not in self.log.text
        assert arrived <= {(record["host"], record["path"])
                           for record in self.log.all("request", decision="allow")}
        self._world.exeat("log", "verify", self.log.path).succeeded()
        if run.status == 0:
            opened = {record["id"] for record in self.log.all("connect") if "id" in record}
            assert opened == {record["id"] for record in self.log.all("close")}
            assert self.log.all()[-1]["event"] == "exit"
