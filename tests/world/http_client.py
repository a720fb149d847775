"""An HTTP/1.1 client that sends whatever it is told to, and reads answers strictly."""
import socket
from dataclasses import dataclass
from typing import Iterator

import h11

from .http_origin import HEAD_MAX, Headers, Message, decode_headers, next_event


@dataclass
class Response(Message):
    status: int
    body: bytes = b""

    @property
    def text(self) -> str:
        return self.body.decode()


class HttpClient:
    def __init__(self, sock: socket.socket, host: str) -> None:
        self.socket = sock
        self.host = host
        self._parser = h11.Connection(h11.CLIENT)

    def format(self, method: str = "GET", target: str = "/", headers: Headers = (),
               body: bytes = b"") -> bytes:
        fields = list(headers)
        if not any(name.lower() == "host" for name, _ in fields):
            fields.insert(0, ("Host", self.host))
        if body:
            fields.append(("Content-Length", str(len(body))))
        lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + body

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read_head(self, method: str = "GET") -> Response:
        """Skips interim answers. The method decides whether a body follows."""
        unread = self._parser.trailing_data[0]
        self._parser = h11.Connection(h11.CLIENT, HEAD_MAX)
        self._parser.send(h11.Request(method=method, target="/", headers=[("Host", "-")]))
        if unread:
            self._parser.receive_data(unread)
        while not isinstance(head := self._next(), h11.Response):
            pass
        return Response(decode_headers(head), head.status_code)

    def stream_body(self) -> Iterator[bytes]:
        while isinstance(event := self._next(), h11.Data):
            yield bytes(event.data)

    def _next(self) -> object:
        try:
            return next_event(self._parser, self.socket)
        except h11.RemoteProtocolError as error:
            if self._parser.trailing_data[1]:
                raise ConnectionAbortedError(f"the answer was cut short: {error}") from error
            raise

    def response(self, method: str = "GET") -> Response:
        response = self.read_head(method)
        response.body = b"".join(self.stream_body())
        return response

    def request(self, method: str = "GET", target: str = "/", headers: Headers = (),
                body: bytes = b"") -> Response:
        self.send(self.format(method, target, headers, body))
        return self.response(method)

    def get(self, target: str = "/", headers: Headers = ()) -> Response:
        return self.request("GET", target, headers)


def read_to_end(sock: socket.socket) -> bytes:
    """Return what arrives until the peer closes or resets; a peer that does neither raises."""
    data = bytearray()
    try:
        while chunk := sock.recv(65536):
            data += chunk
    except TimeoutError:
        raise
    except OSError:
        pass
    return bytes(data)
