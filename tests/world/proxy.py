"""A running `exeat serve`, and clients of it."""
import itertools
import json
import re
import signal
import socket
from pathlib import Path
from typing import Any, Mapping, Optional

from .audit import AuditLog, Record
from .exeat import Exeat
from .git_server import basic
from .http_client import HttpClient, Response
from .process import Argument, Process
from .user import User
from .waiting import DEADLINE, eventually

_serial = itertools.count(1)


def token_of(client: str) -> str:
    """It has characters that a URL must escape."""
    return f"{client}:/@%-0123456789abcdef"


def credentials(client: str, token: Optional[str] = None) -> list[tuple[str, str]]:
    return [("Proxy-Authorization", basic(client, token or token_of(client)))]


def write_clients(user: User, **policies: object) -> list[Argument]:
    """Give each a token and an environment file, and return the flags that name them all."""
    for name in policies:
        user.write(f"~/serve/{name}.token", token_of(name) + "\n", 0o600)
    clients = {name: {"token": {"file": f"{name}.token"}, "env_file": f"{name}.env",
                      "policy": policy} for name, policy in policies.items()}
    return ["--clients", user.write("~/serve/clients.yaml", json.dumps({"clients": clients}))]


def read_env_file(path: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


def connect(port: int, address: str = "127.0.0.1") -> socket.socket:
    return socket.create_connection((address, port), DEADLINE)


def receive(sock: socket.socket, count: int) -> bytes:
    """Fewer only if the peer closes."""
    data = b""
    while len(data) < count and (more := sock.recv(count - len(data))):
        data += more
    return data


class Proxy:
    """Unless the test has ended it, it must be able to exit with 0 when the test is over."""

    def __init__(self, exeat: Exeat, *flags: Argument, listen: str = "127.0.0.1:0",
                 **options: Any) -> None:
        self.user = exeat.user
        log = self.user.mkdir("~/serve") / f"{next(_serial)}.jsonl"
        if "--clients" not in flags:
            flags = ("--env-file", self.user.path("~/serve/default.env"), *flags)
        self.process = exeat.start("serve", "--audit", log, "--listen", listen, "--monitor",
                                   "127.0.0.1:0", *flags, **options)
        self.log = AuditLog(log, lambda: self.process.ends(0))
        self.port = self._port_after("listening on")
        self.monitor_port = self._port_after("metrics on")
        self._status_taken = False
        self.user.cleanup.callback(lambda: None if self._status_taken else self.finish())

    def _port_after(self, words: str) -> int:
        def found() -> Optional[re.Match[str]]:
            assert not self.process.ends(0), repr(self.process)
            return re.search(rf"{words} \S+:(\d+)\n", self.process.stderr)

        return int(eventually(found, lambda: f"{words!r} from {self.process!r}")[1])

    def await_status(self) -> int:
        self._status_taken = True
        return self.process.status

    def finish(self) -> None:
        """The second signal spares it the wait for sockets that the test has left open."""
        self.process.signal(signal.SIGINT)
        self.process.signal(signal.SIGTERM)
        assert self.await_status() == 0, repr(self.process)

    def reload(self) -> Record:
        seen = len(self.log.all("policy", action="reload"))
        self.process.signal(signal.SIGHUP)
        return eventually(lambda: self.log.all("policy", action="reload")[seen:],
                          lambda: f"a reload of {self.process!r}")[0]

    def env(self, client: str = "default") -> dict[str, str]:
        return read_env_file(self.user.path(f"~/serve/{client}.env"))

    def start(self, *argv: Argument, client: str = "default",
              env: Optional[Mapping[str, str]] = None) -> Process:
        """A real program, with the client's environment file."""
        return self.user.start(*argv, env={**self.env(client), **(env or {})})

    def sh(self, script: str, client: str = "default") -> Process:
        return self.start("/bin/sh", "-ec", script, client=client).finished()

    def dial(self) -> socket.socket:
        return self.user.cleanup.enter_context(connect(self.port))

    def http(self) -> HttpClient:
        return HttpClient(self.dial(), "proxy")

    def ask(self, target: str, client: Optional[str] = None, token: Optional[str] = None,
            sock: Optional[socket.socket] = None) -> Response:
        """CONNECT. Nothing of a granted tunnel is read."""
        http = HttpClient(sock or self.dial(), target)
        http.send(http.format("CONNECT", target, credentials(client, token) if client else ()))
        granted = b"HTTP/1.1 200 Connection established\r\n\r\n"
        if http.socket.recv(len(granted), socket.MSG_PEEK) != granted:
            return http.response()
        receive(http.socket, len(granted))
        return Response([], 200)

    def tunnel(self, target: str, client: Optional[str] = None) -> socket.socket:
        sock = self.dial()
        response = self.ask(target, client, sock=sock)
        assert response.status == 200, response.text
        return sock

    def monitor(self, path: str, method: str = "GET") -> Response:
        with connect(self.monitor_port) as sock:
            return HttpClient(sock, "proxy").request(method, path)

    def metrics(self) -> dict[str, int]:
        lines = self.monitor("/metrics").text.splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines if line[0] != "#"}
