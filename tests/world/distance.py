"""A long path to an origin. It is a relay, because not every kernel can delay packets."""
import contextlib
import queue
import socket
import threading
import time

from .origins import Peer
from .world import World

ROUND_TRIP = 0.05
# As much as TCP keeps in flight by Linux's defaults.
IN_FLIGHT, PIECE = 6 << 20, 256 << 10


def _carry(source: socket.socket, sink: socket.socket) -> None:
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    receipts: queue.SimpleQueue[tuple[float, int]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while (piece := pieces.get())[1]:
                time.sleep(max(0.0, piece[0] - time.monotonic()))
                sink.sendall(piece[1])
                receipts.put((time.monotonic() + ROUND_TRIP / 2, len(piece[1])))
            sink.shutdown(socket.SHUT_WR)
        receipts.put((0.0, 0))

    deliverer = threading.Thread(target=deliver, daemon=True)
    deliverer.start()
    in_flight, size = 0, 1
    with contextlib.suppress(OSError):
        while size and (data := source.recv(PIECE)):
            pieces.put((time.monotonic() + ROUND_TRIP / 2, data))
            in_flight += len(data)
            while size and in_flight >= IN_FLIGHT:
                due, size = receipts.get()
                time.sleep(max(0.0, due - time.monotonic()))
                in_flight -= size
    pieces.put((0.0, b""))
    deliverer.join()


def far_from(world: World, name: str, port: int, address: tuple[str, int]) -> None:
    """What connects to `name` reaches the server at `address`, over a round trip of 50 ms."""
    def relay(peer: Peer) -> None:
        with world.internet.entered():
            origin = socket.create_connection(address)
        with origin:
            origin.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=_carry, args=(origin, peer.socket), daemon=True)
            back.start()
            _carry(peer.socket, origin)
            back.join()

    world.tcp(name, port, relay)
