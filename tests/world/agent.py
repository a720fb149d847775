"""A workload that makes calls on a test's behalf: the other end of guest.py.

It travels as the argument of `python3 -c`, so it imports nothing of the harness. Its standard input
is a socket, over which it hands back results, exceptions and the sockets that it has opened.
"""
import os
import pickle
import socket
from typing import Any


def send(channel: socket.socket, message: object, fds: list[int]) -> None:
    data = pickle.dumps(message)
    socket.send_fds(channel, [len(data).to_bytes(4, "big")], fds)
    channel.sendall(data)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    size, fds, _, _ = socket.recv_fds(channel, 4, 1)
    if not size:
        raise EOFError
    data = b""
    while missing := int.from_bytes(size, "big") - len(data):
        if not (part := channel.recv(missing)):
            raise EOFError
        data += part
    return pickle.loads(data), fds


def resolve(name: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM)]


def connect(host: str, port: int, timeout: float) -> socket.socket:
    return socket.create_connection((host, port), timeout)


def listen_udp(address: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind((address, port))
    return sock


def datagram(address: str, port: int, payload: bytes, protocol: int, timeout: float) -> bytes:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM, protocol) as sock:
        sock.settimeout(timeout)
        sock.connect((address, port))
        sock.send(payload)
        return sock.recv(65535)


def run(argv: list[str], timeout: float) -> object:
    import subprocess  # Slow to load, and most tests never ask for it.
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace", timeout=timeout)


def read(path: str) -> str:
    with open(path) as file:
        return file.read()


def write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def listdir(path: str) -> list[str]:
    return sorted(os.listdir(path))


def environment() -> dict[str, str]:
    return dict(os.environ)


def serve(channel: socket.socket) -> None:
    while True:
        try:
            (name, args), _ = receive(channel)
        except EOFError:
            return
        try:
            result = globals()[name](*args)
        except Exception as error:
            result = error
        if isinstance(result, socket.socket):
            with result:
                send(channel, None, [result.fileno()])
        else:
            send(channel, result, [])


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
