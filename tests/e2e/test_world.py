"""The world itself: a test that nothing arrived means something only if arrivals are seen."""
import os

import pytest

from world.nginx import start_nginx


def test_origins_resolver_and_wire_record_an_unconfined_client(world, user):
    origin = world.web("ok.test")
    assert user.run("curl", "-4", "-sS", "https://ok.test/a") == "hello\n"
    assert user.run("curl", "-6", "-sS", "http://ok.test/b") == "hello\n"
    assert [(seen.target, seen.tls) for seen in origin.requests] == [("/a", True), ("/b", False)]
    assert ("ok.test", "A") in world.resolver.queries
    assert ("tcp", origin.site.v4, 443) in world.wire.departures
    assert ("tcp", origin.site.v6, 80) in world.wire.departures


@pytest.mark.parametrize("family", ["v4", "v6"])
def test_the_wire_shows_datagrams_and_pings(world, family):
    address = getattr(world.udp("ok.test", 4433).site, family)
    outside = world.unconfined()
    world.assert_nothing_left_the_host()
    assert outside.udp(address, 4433, b"marker") == b"marker"
    assert outside.ping(address) == b"ping"
    assert world.wire.departures == [("udp", address, 4433), ("icmp", address, 0)]
    with pytest.raises(AssertionError):
        world.assert_nothing_left_the_host()


def test_the_user_is_unprivileged_and_inherits_no_environment(world, user):
    outside = world.unconfined()
    assert outside.env == user.env
    assert outside.output("id", "-u") == f"{user.uid}\n" != "0\n"
    assert int(outside.process.fields()["CapPrm"], 16) == 0


def test_a_real_server_is_trusted_through_the_hashed_directory(world, user):
    (start_nginx(world, "ok.test") / "file").write_text("from nginx")
    assert user.run("curl", "-sS", "https://ok.test/file") == "from nginx"
    assert "Verification: OK" in user.run(
        "openssl", "s_client", "-no-CAfile", "-no-CAstore", "-connect", "ok.test:443")


def test_a_sanitizer_report_fails_the_scene(empty_world):
    report = "echo '==1==ERROR: AddressSanitizer: heap-use-after-free' >&2"
    with pytest.raises(AssertionError, match="heap-use-after-free"):
        with empty_world.scene() as world:
            world.exeat("--version", under=["sh", "-c", report])
    assert not os.path.exists(world.user.home)
