"""Acting as a workload from a test: each call is made by agent.py, wherever that runs."""
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, Callable, Optional

from . import agent
from .files import BUNDLE
from .http_client import HttpClient
from .process import Argument, Process
from .waiting import DEADLINE
from .wire import ECHO_V4, ECHO_V6

PYTHON = "/usr/bin/python3"
AGENT = [PYTHON, "-I", "-S", "-c", Path(agent.__file__).read_text()]


class Guest:
    """A failed call raises here what it raised there, except that a time-out fails the test."""

    def __init__(self, start: Callable[[list[str], int], Process], cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(2 * DEADLINE)
        with theirs:
            self.process = start(AGENT, theirs.fileno())
        cleanup.enter_context(self._channel)
        self.env: dict[str, str] = self._call("environment")

    def _call(self, name: str, *args: object) -> Any:
        try:
            agent.send(self._channel, (name, args), [])
            result, fds = agent.receive(self._channel)
        except (EOFError, OSError) as error:
            self.process.ends()
            raise AssertionError(f"the workload is gone: {self.process!r}") from error
        assert not isinstance(result, TimeoutError), f"{name}{args} got no answer at all"
        if isinstance(result, Exception):
            raise result
        return socket.socket(fileno=fds[0]) if fds else result

    def finish(self) -> Process:
        """Let the workload exit, and insist that all went well."""
        self._channel.close()
        self.process.succeeded()
        return self.process

    def run(self, *argv: Argument) -> "CompletedProcess[str]":
        result: CompletedProcess[str] = self._call("run", list(map(str, argv)), DEADLINE)
        return result

    def output(self, *argv: Argument) -> str:
        result = self.run(*argv)
        assert result.returncode == 0, f"{result}\n{self.process.stderr}"
        return result.stdout

    def read(self, path: Argument) -> str:
        return str(self._call("read", str(path)))

    def write(self, path: Argument, text: str) -> None:
        self._call("write", str(path), text)

    def listdir(self, path: Argument) -> list[str]:
        return list(self._call("listdir", str(path)))

    def resolve(self, name: str) -> list[str]:
        return list(self._call("resolve", name))

    def udp(self, address: str, port: int, payload: bytes) -> bytes:
        return bytes(self._call("datagram", address, port, payload, 0, DEADLINE))

    def listen_udp(self, address: str, port: int) -> socket.socket:
        sock: socket.socket = self._call("listen_udp", address, port)
        sock.settimeout(DEADLINE)
        return self._cleanup.enter_context(sock)

    def ping(self, address: str) -> bytes:
        protocol, kind = ECHO_V6 if ":" in address else ECHO_V4
        request = bytes([kind, 0, 0, 0, 0, 0, 0, 1]) + b"ping"
        return bytes(self._call("datagram", address, 0, request, protocol, DEADLINE))[8:]

    def connect(self, host: str, port: int) -> socket.socket:
        sock: socket.socket = self._call("connect", host, port, DEADLINE)
        sock.settimeout(DEADLINE)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._cleanup.enter_context(sock)

    def tls(self, host: str, port: int = 443, name: Optional[str] = None) -> ssl.SSLSocket:
        """Verify with the workload's own trust store. An empty name sends no server name."""
        context = ssl.create_default_context(cadata=self.read(BUNDLE))
        context.set_alpn_protocols(["http/1.1"])
        context.check_hostname = name != ""
        sock = context.wrap_socket(self.connect(host, port),
                                   server_hostname=host if name is None else name or None)
        return self._cleanup.enter_context(sock)

    def http(self, host: str, port: int = 80) -> HttpClient:
        return HttpClient(self.connect(host, port), _authority(host, port, 80))

    def https(self, host: str, port: int = 443) -> HttpClient:
        return HttpClient(self.tls(host, port), _authority(host, port, 443))


def _authority(host: str, port: int, default_port: int) -> str:
    bracketed = f"[{host}]" if ":" in host else host
    return bracketed if port == default_port else f"{bracketed}:{port}"
