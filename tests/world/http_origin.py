"""An HTTP/1.1 origin on h11, so that a parser other than exeat's reads what exeat writes."""
import socket
import ssl
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Optional, Sequence

import h11

from .origins import READ_SIZE, Peer, Site, TcpOrigin

Headers = Sequence[tuple[str, str]]
# Above exeat's own ceiling, so that a refusal is always exeat's.
HEAD_MAX = 1 << 20


@dataclass
class Message:
    headers: Headers

    def header(self, name: str) -> Optional[str]:
        values = [value for key, value in self.headers if key.lower() == name.lower()]
        return ", ".join(values) if values else None


@dataclass
class Request(Message):
    method: str
    target: str
    tls: bool
    body: bytes = b""
    complete: bool = False


def decode_headers(event: Any) -> Headers:
    return [(key.decode(), value.decode("latin-1")) for key, value in event.headers.raw_items()]


def next_event(parser: h11.Connection, sock: socket.socket) -> Any:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(sock.recv(READ_SIZE))
    return event


class Exchange:
    """One request, and the means to answer it at the handler's own pace."""

    def __init__(self, request: Request, parser: h11.Connection, sock: socket.socket) -> None:
        self.request = request
        self.socket = sock
        self._parser = parser

    def _emit(self, event: h11.Event) -> None:
        self.socket.sendall(self._parser.send(event) or b"")

    def stream_body(self) -> Iterator[bytes]:
        """Yield the body without recording it."""
        if self._parser.they_are_waiting_for_100_continue:
            self._emit(h11.InformationalResponse(status_code=100, headers=[("Server", "world")]))
        while not self.request.complete:
            event = next_event(self._parser, self.socket)
            if isinstance(event, h11.Data):
                yield event.data
            else:
                self.request.complete = True

    def read_body(self) -> bytes:
        self.request.body += b"".join(self.stream_body())
        return self.request.body

    def start(self, status: int = 200, headers: Headers = ()) -> None:
        """Without a Content-Length among the headers, the body is chunked."""
        self._emit(h11.Response(status_code=status, headers=list(headers)))

    def send(self, data: bytes) -> None:
        self._emit(h11.Data(data=data))

    def finish(self) -> None:
        self._emit(h11.EndOfMessage())

    def respond(self, body: bytes = b"", status: int = 200, headers: Headers = ()) -> None:
        self.read_body()
        self.start(status, [*headers, ("Content-Length", str(len(body)))])
        if self.request.method != "HEAD":
            self.send(body)
        self.finish()


Handler = Callable[[Exchange], object]


def hello(exchange: Exchange) -> None:
    exchange.respond(b"hello\n")


class WebOrigin:
    """HTTP and HTTPS. A handler that returns without finishing its answer cuts the connection."""

    def __init__(self, site: Site, plain: list[socket.socket], secure: list[socket.socket],
                 tls: ssl.SSLContext, handler: Handler) -> None:
        self.site = site
        self.requests: list[Request] = []
        self._handler = handler
        self._servers = [TcpOrigin(site, plain, self._serve),
                         TcpOrigin(site, secure, self._serve, tls)]

    @property
    def connections(self) -> list[Peer]:
        return [peer for server in self._servers for peer in server.connections]

    def _serve(self, peer: Peer) -> None:
        parser = h11.Connection(h11.SERVER, HEAD_MAX)
        try:
            while isinstance(head := next_event(parser, peer.socket), h11.Request):
                request = Request(decode_headers(head), head.method.decode(), head.target.decode(),
                                  isinstance(peer.socket, ssl.SSLSocket))
                self.requests.append(request)
                self._handler(Exchange(request, parser, peer.socket))
                if (parser.our_state, parser.their_state) != (h11.DONE, h11.DONE):
                    return
                parser.start_next_cycle()
        except h11.RemoteProtocolError:
            # A message may be cut short, but exeat must never pass on a malformed one.
            if not parser.trailing_data[1]:
                raise

    def close(self) -> None:
        try:
            self._servers[0].close()
        finally:
            self._servers[1].close()
