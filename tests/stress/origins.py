"""Origins that close, reset or stall after a random number of bytes, in or after the handshake."""
import contextlib
import hashlib
import select
import socket
import ssl
import struct
from collections import Counter
from functools import partial
from typing import Callable, Iterator, NamedTuple

from world import Peer, Sandbox, World
from world.clock import Clock
from world.http2 import Client
from world.nginx import start_nginx
from world.origins import READ_SIZE

from .clients import has_ended
from .gauges import LAZY_DESCRIPTORS, Gauges, host_is_quiet, tally
from .trial import Trial

BODY = hashlib.shake_128().hexdigest(20_000).encode()
# Server-side includes make nginx forget the length.
SITE = """listen 8443 ssl http2; ssi_types *;
    location /chunked { ssi on; }
    location /closing { ssi on; chunked_transfer_encoding off; }"""


class Saboteur:
    """Stands before nginx, and passes on only so much of what it says on each connection."""

    def __init__(self, world: World, trial: Trial, target: str) -> None:
        self._world, self._random, self._target = world, trial.random, target
        self.fault = "close"
        self.budget_max = 3 * len(BODY)

    def serve(self, ports: list[int], peer: Peer) -> None:
        fault, budget = self.fault, int(self.budget_max * self._random.random() ** 2)
        with self._world.internet.entered():
            origin = socket.create_connection((self._target, self._random.choice(ports)))
        with origin:
            origin.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._pass_on(peer, origin, budget, fault)

    def _pass_on(self, peer: Peer, origin: socket.socket, budget: int, fault: str) -> None:
        poll = select.poll()
        for sock in (origin, peer.socket):
            poll.register(sock, select.POLLIN)
        while budget:
            from_origin = poll.poll()[0][0] == origin.fileno()
            data = origin.recv(min(budget, READ_SIZE)) if from_origin else peer.read()
            if not data:
                return
            (peer.socket if from_origin else origin).sendall(data)
            budget -= len(data) * from_origin
        if fault == "reset":
            peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        if fault == "close":
            peer.socket.shutdown(socket.SHUT_WR)
        peer.read_to_end()


class Call(NamedTuple):
    """A request that has been sent. finish() raises ConnectionError if its answer looks cut."""
    socket: socket.socket
    finish: Callable[[], tuple[int, bytes]]


def call_http1(box: Sandbox, host: str, port: int, path: str) -> Call:
    client = box.https(host) if port == 443 else box.http(host, port)
    if isinstance(client.socket, ssl.SSLSocket):
        # Otherwise Python takes a reset for the end.
        client.socket.suppress_ragged_eofs = False  # type: ignore[attr-defined]
    client.send(client.format("GET", path))

    def finish() -> tuple[int, bytes]:
        response = client.response()
        return response.status, response.body

    return Call(client.socket, finish)


def call_http2(box: Sandbox, host: str, path: str) -> Call:
    client = Client(box, host)
    stream = client.open(path=path)

    def finish() -> tuple[int, bytes]:
        if not client.finished(stream).ended:
            raise ConnectionResetError
        return stream.status, bytes(stream.body)

    return Call(client.socket, finish)


def calls(box: Sandbox, trial: Trial, count: int, paths: list[str]) -> Iterator[Call]:
    """Answers from lent.test go through the scrubber, and port 8080 is relayed."""
    ways: list[Callable[[str], Call]] = [
        partial(call_http1, box, "ok.test", 80), partial(call_http1, box, "ok.test", 8080),
        *(partial(call_http1, box, host, 443) for host in ("ok.test", "lent.test")),
        *(partial(call_http2, box, host) for host in ("ok.test", "lent.test"))]
    for number in range(count):
        # A relay's origin may have failed before the request is sent.
        with contextlib.suppress(ConnectionError):
            yield ways[number % len(ways)](trial.random.choice(paths))


def outcome(call: Call) -> str:
    with call.socket:
        try:
            status, body = call.finish()
        except OSError as error:
            assert not isinstance(error, TimeoutError), "a client was left waiting"
            return "cut"
    if status in (502, 504):
        return str(status)
    assert (status, len(body)) == (200, len(BODY)) and body == BODY, "a cut answer looked whole"
    return "whole"


def run(world: World, trial: Trial) -> None:
    html = start_nginx(world, "ok.test", SITE, aliases=["lent.test"])
    for path in ("sized", "chunked", "closing"):
        (html / path).write_bytes(BODY)
    saboteur = Saboteur(world, trial, world.site("ok.test").v4)
    for port, targets in {80: [80], 8080: [80], 443: [443, 8443]}.items():
        world.tcp("saboteur.test", port, partial(saboteur.serve, targets))
    world.site("saboteur.test", "ok.test", "lent.test")
    clock = Clock(world.user)
    box = world.exeat.sandbox(
        "-q", "--secret", "TOKEN@lent.test", env={"TOKEN": "secret-5f1c9e77d2b04a68a3e1"},
        under=clock.under, *world.exeat.policy(
            network={"allow": ["GET ok.test", "ok.test:8080"], "idle_timeout": "2m"}))
    gauges = Gauges(box.tasks().values())
    descriptors = gauges.descriptors()
    # Where closing is what ends a body, nobody can tell that a close has cut it.
    for fault, paths in (("close", ["/sized", "/chunked"]),
                         ("reset", ["/sized", "/chunked", "/closing"])):
        saboteur.fault = fault
        seen = Counter(map(outcome, calls(box, trial, trial.size(30, 1200), paths)))
        print(f"{fault:7}{dict(seen)}", flush=True)
        assert seen["whole"] and seen["cut"]
        clock.run_until(host_is_quiet)
    saboteur.fault, saboteur.budget_max = "stall", len(BODY)
    waiting = list(calls(box, trial, trial.size(12, 120), ["/sized", "/chunked", "/closing"]))
    clock.run_until(lambda: all(has_ended(call.socket) for call in waiting))
    seen = Counter(map(outcome, waiting))
    print(f"{'stall':7}{dict(seen)}")
    assert seen["cut"] and not seen["whole"]
    clock.run_until(host_is_quiet)
    gauges.await_descriptors(descriptors + LAZY_DESCRIPTORS)
    box.finish()
    recorded = tally(box.log, "event", "decision")
    assert recorded["request", "allow"] == recorded["response", None] > 0
