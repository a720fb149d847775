"""Limits on the bytes that leave, for a sandbox and for a rule."""
import socket

import pytest

from checks import answer_to, assert_echoes
from world import DEADLINE

LIMIT = 64 << 10


def sink(peer):
    peer.read_to_end()


def flood(box, host, size):
    """Say whether the origin's own, orderly close came back."""
    try:
        sock = box.connect(host, 5432)
        sock.sendall(bytes(size))
        sock.shutdown(socket.SHUT_WR)
        return sock.recv(1) == b""
    except OSError as error:
        assert not isinstance(error, TimeoutError)
        return False


def test_a_relayed_connection_is_cut_at_the_limit(world, exeat):
    origin = world.tcp("db.test", 5432, sink)
    box = exeat.sandbox("-a", "db.test:5432", *exeat.policy(limits={"upload": LIMIT}))
    assert not flood(box, "db.test", 4 << 20)
    assert len(origin.received_in_all()) <= LIMIT
    box.log.find("limit", limit="upload")
    assert "exeat: reached the upload limit" in box.finish().stderr


def test_the_limit_is_shared_by_every_connection_and_host(world, exeat):
    first, second = world.tcp("a.test", 5432, sink), world.tcp("b.test", 5432, sink)
    box = exeat.sandbox("-a", "a.test:5432", "-a", "b.test:5432",
                        *exeat.policy(limits={"upload": LIMIT}))
    assert flood(box, "a.test", 40 << 10)
    assert box.log.all("limit") == []
    assert not flood(box, "b.test", 40 << 10)
    assert len(first.received_in_all()) == 40 << 10
    assert len(second.received_in_all()) <= 24 << 10


def test_downloads_do_not_count(world, exeat):
    world.tcp("db.test", 5432, lambda peer: (peer.read(), peer.write(bytes(1 << 20))))
    box = exeat.sandbox("-a", "db.test:5432", *exeat.policy(limits={"upload": LIMIT}))
    assert len(answer_to(box, "db.test", 5432)) == 1 << 20
    assert box.log.all("limit") == []


def test_a_rules_limit_leaves_other_rules_alone(world, exeat):
    limited = world.tcp("a.test", 5432, sink)
    world.tcp("b.test", 5432)
    box = exeat.sandbox(*exeat.policy(network={"allow": [
        {"host": "a.test", "ports": [5432], "upload": LIMIT}, "b.test:5432"]}))
    assert not flood(box, "a.test", 4 << 20)
    assert len(limited.received_in_all()) <= LIMIT
    box.log.find("limit", limit="upload")
    assert_echoes(box, "b.test", 5432, bytes(LIMIT + 1))


@pytest.mark.parametrize("scope", ["sandbox", "rule"])
@pytest.mark.parametrize("way", [
    ["http://ok.test/"], ["https://ok.test/"], ["https://ok.test/", "-HTransfer-Encoding:chunked"],
], ids=["plain", "inspected", "chunked"])
def test_a_request_body_stops_at_the_limit(world, exeat, user, scope, way):
    def count(exchange):
        sizes.extend(map(len, exchange.stream_body()))
        exchange.respond(b"hello\n")

    sizes = []
    origin = world.web("ok.test", handler=count)
    user.write("small", bytes(1 << 10))
    user.write("large", bytes(4 << 20))
    sections = {"sandbox": {"network": {"allow": ["ok.test"]}, "limits": {"upload": LIMIT}},
                "rule": {"network": {"allow": [{"host": "ok.test", "upload": LIMIT}]}}}[scope]
    box = exeat.sandbox("--inspect", *exeat.policy(**sections))
    assert box.output("curl", "-sSf", "--data-binary", "@small", *way) == "hello\n"
    assert box.run("curl", "-sSf", "--data-binary", "@large", *way).returncode != 0
    box.log.find("limit", limit="upload")
    box.finish()
    assert all(peer.finished.wait(DEADLINE) for peer in origin.connections)
    assert 1 << 10 <= sum(sizes) <= LIMIT


def test_headers_count_too(world, exeat):
    origin = world.web("ok.test")
    box = exeat.sandbox("-a", "ok.test", *exeat.policy(limits={"upload": LIMIT}))
    box.run("curl", "-s", "-H", "X-Cargo: " + "x" * 4000, "http://ok.test/[1-40]")
    assert 0 < len(origin.requests) <= LIMIT // 4000
    box.log.find("limit", limit="upload")
