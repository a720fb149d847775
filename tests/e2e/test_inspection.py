"""Which connections are opened up, and under what authority."""
import ssl

import pytest

from checks import with_secret
from world.files import BUNDLE


def issuer_of(sock):
    return dict(part[0] for part in sock.getpeercert()["issuer"]).get("commonName")


@pytest.mark.parametrize("rule, mode", [
    ("ok.test", "relay"), ("GET ok.test", "inspect"), ("ok.test/a/**", "inspect"),
    ({"host": "ok.test", "inspect": True}, "inspect"),
])
def test_a_connection_is_inspected_only_when_a_rule_needs_it(world, exeat, rule, mode):
    world.web("ok.test")
    box = exeat.sandbox(*exeat.policy(network={"allow": [rule]}))
    client = box.https("ok.test")
    assert client.get("/a/b").status == 200
    assert (issuer_of(client.socket) == world.authority.name) == (mode == "relay")
    box.log.find("connect", host="ok.test", mode=mode)


def test_a_secret_leaves_other_hosts_relayed(world, exeat):
    world.web("ok.test", "api.test")
    box = with_secret(exeat, "-a", "ok.test")
    assert issuer_of(box.tls("ok.test")) == world.authority.name
    assert issuer_of(box.tls("api.test")) != world.authority.name


def test_an_authority_is_trusted_in_its_own_sandbox_alone(world, exeat):
    world.web("api.test")
    hosts_bundle = BUNDLE.read_text()
    box, other = with_secret(exeat), with_secret(exeat)

    def handshake(bundle):
        context = ssl.create_default_context(cadata=bundle)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.wrap_socket(box.connect("api.test", 443), server_hostname="api.test").close()

    handshake(box.read(BUNDLE))
    for bundle in (hosts_bundle, other.read(BUNDLE)):
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(bundle)
    assert BUNDLE.read_text() == hosts_bundle


def test_a_name_too_long_for_a_common_name_gets_a_certificate(world, exeat):
    name = f"{'a' * 60}.{'b' * 60}.ok.test"
    world.web(name)
    assert exeat.sandbox("--inspect", "-a", name).https(name).get().status == 200


def test_a_client_outlives_an_origin_that_closes_between_requests(world, exeat):
    def once(exchange):
        exchange.respond(b"hello\n", headers=[("Connection", "close")])

    world.web("ok.test", handler=once)
    box = exeat.sandbox("--inspect", "-a", "ok.test")
    assert box.output("curl", "-sS", "https://ok.test/[1-3]") == "hello\n" * 3
