"""Servers that record what reaches them, and answer as a test's script says."""
import contextlib
import selectors
import socket
import ssl
import threading
from typing import Callable, NamedTuple, Optional

from .waiting import DEADLINE

READ_SIZE = 256 * 1024


class Site(NamedTuple):
    """A machine on the world's internet."""
    v4: str
    v6: str


class Peer:
    """An origin's end of one connection."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.local_address: str = sock.getsockname()[0]
        self.received = bytearray()
        self.finished = threading.Event()

    def read(self) -> bytes:
        data = self.socket.recv(READ_SIZE)
        self.received += data
        return data

    def read_until(self, marker: bytes) -> None:
        while marker not in self.received:
            if not self.read():
                raise ConnectionAbortedError(f"closed before {marker!r}")

    def read_to_end(self) -> bytes:
        while self.read():
            pass
        return bytes(self.received)

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)


Script = Callable[[Peer], object]


def echo(peer: Peer) -> None:
    while data := peer.read():
        peer.write(data)


class Poller:
    """A thread that calls back for each readable socket, and owns the sockets."""

    def __init__(self, sockets: list[socket.socket], ready: Callable[[socket.socket], None]):
        self._sockets = sockets
        self._ready = ready
        self._stopper, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with selectors.DefaultSelector() as selector:
            for sock in (*self._sockets, self._stopped):
                selector.register(sock, selectors.EVENT_READ, sock)
            while True:
                for key, _ in selector.select():
                    if key.data is self._stopped:
                        return
                    self._ready(key.data)

    def close(self) -> None:
        self._stopper.close()
        self._thread.join()
        for sock in (*self._sockets, self._stopped):
            sock.close()


class TcpOrigin:
    """Runs the script on a thread for each connection; a script that raises fails the test."""

    def __init__(self, site: Site, listeners: list[socket.socket], script: Script,
                 tls: Optional[ssl.SSLContext] = None) -> None:
        self.site = site
        self._peers: list[Peer] = []
        self._failures: list[Exception] = []
        self._listeners = listeners
        self._script = script
        self._tls = tls
        self._lock = threading.Lock()
        for listener in listeners:
            listener.listen(socket.SOMAXCONN)
            listener.setblocking(False)
        self._poller = Poller(listeners, self._accept_all)

    @property
    def connections(self) -> list[Peer]:
        """Includes those that only the kernel had seen so far, so that "none" can be believed."""
        for listener in self._listeners:
            self._accept_all(listener)
        return list(self._peers)

    def received_in_all(self) -> bytes:
        """Wait for every connection to end, and return what they all carried."""
        peers = self.connections
        assert all(peer.finished.wait(DEADLINE) for peer in peers), "a connection stays open"
        return b"".join(peer.received for peer in peers)

    def _accept_all(self, listener: socket.socket) -> None:
        with self._lock, contextlib.suppress(BlockingIOError):
            while True:
                peer = Peer(listener.accept()[0])
                self._peers.append(peer)
                threading.Thread(target=self._converse, args=(peer,), daemon=True).start()

    def _converse(self, peer: Peer) -> None:
        try:
            peer.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                peer.socket = self._tls.wrap_socket(peer.socket, server_side=True,
                                                    do_handshake_on_connect=False)
                peer.socket.do_handshake()
            self._script(peer)
        except OSError:
            pass  # Being cut off is what half of the tests arrange.
        except Exception as failure:
            self._failures.append(failure)
        finally:
            peer.socket.close()
            peer.finished.set()

    def close(self) -> None:
        self._poller.close()
        for peer in self._peers:
            with contextlib.suppress(OSError):
                # Beneath TLS, whose state belongs to the script's thread.
                socket.socket.shutdown(peer.socket, socket.SHUT_RDWR)
        assert all(peer.finished.wait(DEADLINE) for peer in self._peers), "a script is stuck"
        if self._failures:
            raise self._failures[0]


class UdpOrigin:
    """Echoes each datagram."""

    def __init__(self, site: Site, sockets: list[socket.socket]) -> None:
        self.site = site
        self.datagrams: list[bytes] = []
        self._poller = Poller(sockets, self._echo)

    def _echo(self, sock: socket.socket) -> None:
        data, sender = sock.recvfrom(65535)
        self.datagrams.append(data)
        sock.sendto(data, sender)

    def close(self) -> None:
        self._poller.close()
