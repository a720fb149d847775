"""Nothing leaves but through the gate, whatever the protocol."""
import signal
import socket

import pytest

from checks import FAILURE, assert_echoes, assert_refused
from world.network import HOST_V4, HOST_V6

each_family = pytest.mark.parametrize("family", ["v4", "v6"])


@each_family
def test_direct_tcp_delivers_nothing(world, exeat, family):
    origin = world.tcp("no.test", 7000)
    address = getattr(origin.site, family)
    box = exeat.sandbox("-a", "ok.test:7000")
    assert_refused(box, address, 7000)
    assert address in str(box.log.denial("host-not-allowed", event="connect", port=7000))
    world.assert_nothing_left_the_host()
    assert origin.connections == []
    assert_echoes(world.unconfined(), address, 7000)


@each_family
def test_udp_is_refused_at_once_and_logged(world, exeat, family):
    origin = world.udp("no.test", 443)
    address = getattr(origin.site, family)
    box = exeat.sandbox("-a", "ok.test")
    with pytest.raises(OSError):
        box.udp(address, 443, b"inside")
    assert address in str(box.log.denial("protocol-not-allowed", event="packet", port=443))
    world.assert_nothing_left_the_host()
    world.unconfined().udp(address, 443, b"outside")
    assert origin.datagrams == [b"outside"]


def test_quic_to_an_allowed_name_is_refused_so_that_clients_fall_back(world, exeat):
    world.udp("ok.test", 443)
    world.web("ok.test")
    box = exeat.sandbox("-a", "ok.test")
    with pytest.raises(OSError):
        box.udp(box.resolve("ok.test")[0], 443, b"inside")
    box.log.denial("protocol-not-allowed", event="packet", host="ok.test")
    world.assert_nothing_left_the_host()
    assert box.https("ok.test").get().status == 200


@each_family
def test_ping_is_refused_at_once_and_logged(world, exeat, family):
    address = getattr(world.site("no.test"), family)
    box = exeat.sandbox("-a", "ok.test")
    with pytest.raises(OSError):
        box.ping(address)
    assert address in str(box.log.denial("protocol-not-allowed", event="packet"))
    world.assert_nothing_left_the_host()
    assert world.unconfined().ping(address) == b"ping"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", HOST_V4, HOST_V6])
def test_the_hosts_listeners_are_out_of_reach(world, exeat, address):
    origin = world.tcp("host.test", 7000, listen=[address])
    assert_refused(exeat.sandbox("-a", "ok.test:7000"), address, 7000)
    assert origin.connections == []
    assert_echoes(world.unconfined(), address, 7000)


def test_the_hosts_abstract_sockets_are_out_of_reach(world, exeat):
    client = ["python3", "-c", r"import socket; socket.socket(socket.AF_UNIX).connect('\0fixture')"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0fixture")
        listener.listen()
        assert exeat.sandbox().run(*client).returncode != 0
        world.unconfined().output(*client)


def test_the_sandboxs_own_loopback_works_freely(exeat):
    box = exeat.sandbox()
    box.output("python3", "-c", """if True:
        import socket
        for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            server = socket.create_server((address, 8080), family=family)
            client = socket.create_connection(("localhost", 8080))
            client.send(b"tcp")
            assert server.accept()[0].recv(3) == b"tcp"
            server.close()
            udp = socket.socket(family, socket.SOCK_DGRAM)
            udp.bind((address, 5353))
            udp.sendto(b"udp", (address, 5353))
            assert udp.recv(3) == b"udp"
    """)
    box.finish()
    assert box.log.all(decision="deny") == []


def test_the_workload_cannot_change_its_network(exeat):
    box = exeat.sandbox()
    assert "eth0" in box.output("ip", "link")
    assert "not permitted" in box.run("ip", "link", "set", "eth0", "down").stderr
    assert "PermissionError" in box.run("python3", "-c", """if True:
        import socket
        socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)""").stderr


def test_when_the_gate_dies_nothing_more_arrives(world, exeat):
    origin = world.tcp("ok.test", 7000)
    box = exeat.sandbox("-a", "ok.test:7000")
    sock = box.connect("ok.test", 7000)
    sock.sendall(b"before")
    assert sock.recv(100) == b"before"

    gate = box.tasks()["gate"]
    gate.signal(signal.SIGKILL)
    assert gate.ends()
    with pytest.raises(ConnectionError):
        sock.sendall(b"after")
        if not sock.recv(100):
            raise ConnectionAbortedError

    assert box.await_status() == FAILURE
    assert "gate" in box.process.stderr
    assert origin.received_in_all() == b"before"
