"""Assertions and values that several test files share."""
import socket

import pytest

from world.http_client import read_to_end

CANARY = "canary-5f1c9e77d2b04a68a3e1"
FAILURE = 125
RESOLVER_PORT = 53


def with_secret(exeat, *flags, hosts="api.test"):
    """A sandbox whose TOKEN stands for CANARY."""
    return exeat.sandbox("--secret", f"TOKEN@{hosts}", *flags, env={"TOKEN": CANARY})


def bearer(token):
    return [("Authorization", f"Bearer {token}")]


def answer_to(box, host, port, greeting=b"marker\r\n\r\n"):
    """All that comes back; nothing if the call to connect is itself refused."""
    try:
        sock = box.connect(host, port)
        sock.sendall(greeting)
    except OSError:
        return b""
    return read_to_end(sock)


def assert_refused(box, host, port, greeting=b"marker\r\n\r\n"):
    assert answer_to(box, host, port, greeting) == b""


def assert_echoes(box, host, port, data=b"marker"):
    sock = box.connect(host, port)
    sock.sendall(data)
    sock.shutdown(socket.SHUT_WR)
    assert read_to_end(sock) == data


def assert_unresolvable(box, name):
    with pytest.raises(socket.gaierror) as failure:
        box.resolve(name)
    assert failure.value.errno == socket.EAI_NONAME


def assert_request_denied(attempt):
    """For a denial that may come as 403 or, earlier, as a failure to connect."""
    try:
        assert attempt().status == 403
    except TimeoutError:
        raise
    except OSError:
        pass


def denial_lines(process):
    return [line for line in process.stderr.splitlines() if line.startswith("exeat: denied ")]


def nameserver_of(box):
    lines = box.read("/etc/resolv.conf").splitlines()
    return next(line.split()[1] for line in lines if line.startswith("nameserver"))
