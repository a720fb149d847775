"""Clients that are cheap enough to have by the thousand."""
import re
import select
import socket
import ssl

from world import Sandbox
from world.files import BUNDLE
from world.workloads import evaluate

H2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEADERS, RST_STREAM, SETTINGS = 1, 3, 4
END_STREAM, END_HEADERS = 1, 4
ASK_FOR_NAMES = """
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.connect((open("/etc/resolv.conf").read().split("nameserver")[1].split()[0], 53))
codes = [0] * 16
for first in range(0, int(args[1]), 50):
    for number in range(first, first + 50):
        sock.send(bytes(5) + b"\\1" + bytes(6) + b"\\7%07d\\2%s\\4test\\0\\0\\1\\0\\1"
                  % (number, args[0].encode()))
    for _ in range(50):
        codes[sock.recv(512)[3] & 15] += 1
result(codes)
"""


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return (len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")
            + payload)


def h2_get(host: str, path: str, stream: int) -> bytes:
    fields = b"\x82\x87\x04%c%s\x01%c%s" % (len(path), path.encode(), len(host), host.encode())
    return frame(HEADERS, END_STREAM | END_HEADERS, stream, fields)


def h1_get(host: str, path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()


class Dialler:
    """Connects from inside a sandbox. A protocol, as ALPN names it, asks for TLS."""

    def __init__(self, box: Sandbox, protocol: str = "") -> None:
        self._box = box
        self.protocol = protocol
        self._context = ssl.create_default_context(cadata=box.read(BUNDLE))
        self._context.set_alpn_protocols([protocol or "http/1.1"])
        # Some builds of OpenSSL prefer P-384, which takes many times as long.
        self._context.set_ecdh_curve("prime256v1")

    def connect(self, host: str, port: int) -> socket.socket:
        sock = self._box.connect(host, port)
        if self.protocol:
            sock = self._context.wrap_socket(sock, server_hostname=host)
        if self.protocol == "h2":
            sock.sendall(H2_PREFACE + frame(SETTINGS, 0, 0))
        return sock

    def get(self, host: str, path: str, earlier: int = 0) -> bytes:
        """A request, for a connection that has had `earlier` ones."""
        return h2_get(host, path, 2 * earlier + 1) if self.protocol == "h2" else h1_get(host, path)


def has_ended(sock: socket.socket) -> bool:
    poll = select.poll()
    poll.register(sock, select.POLLRDHUP)
    return bool(poll.poll(0))


def h2load(box: Sandbox, requests: int, arguments: str) -> dict[str, int]:
    """The number of answers in each class, such as 2xx. A shell expands the arguments."""
    report = box.output("sh", "-c", f"h2load -n {requests} {arguments}")
    answers = {kind: int(count) for count, kind in re.findall(r"(\d+) (\dxx)", report)
               if count != "0"}
    assert sum(answers.values()) == requests, report
    return answers


def ask_for_names(box: Sandbox, label: str, count: int) -> list[int]:
    """Different names under LABEL.test, fifty at a time. Counts the answers of each code."""
    return list(evaluate(box, ASK_FOR_NAMES, label, str(count)))


def warm_up(box: Sandbox) -> None:
    """Show that it works, and have it load and make what it puts off until a first request."""
    for client in (box.http("ok.test"), box.https("ok.test")):
        with client.socket:
            assert client.get().status == 200
