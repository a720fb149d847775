"""Secrets from a real Vault. It is slow to start, so each test covers several things."""
import json

import pytest

from checks import CANARY
from world import eventually
from world.lending import Borrower, secret_policy
from world.servers import Vault

ENV = {"VAULT_TOKEN": Vault.ROOT_TOKEN}


@pytest.fixture
def vault(world):
    return Vault(world)


def source(path, field, **settings):
    return {"vault": {"address": Vault.ADDRESS, "path": path, "field": field, **settings}}


def failure(world, from_vault, env=ENV):
    return world.exeat("run", *secret_policy(world, from_vault), "--", "sh", "-c",
                       'curl -s -H "Authorization: Bearer $TOKEN" https://api.test/',
                       env=env).succeeded()


def test_a_stored_secret_is_read_again_after_its_ttl_and_failures_are_named(world, vault):
    def store(value):
        vault.call("POST", "secret/data/app", data={"token": value, "other": "neighbour-3c1e"})

    store(CANARY)
    borrower = Borrower(world, source("secret/data/app", "token"), ENV, ttl="300ms")
    assert borrower.value() == CANARY
    store("rotated")
    assert borrower.next_value(CANARY) == "rotated"
    shown = borrower.everything_shown()
    assert CANARY not in shown and Vault.ROOT_TOKEN not in shown and "revoke" not in shown

    assert "MOUNT/data/NAME" in failure(world, source("secret/app", "token"))
    missing = failure(world, source("secret/data/app", "nonesuch"))
    assert "field nonesuch" in missing and "neighbour" not in missing
    denied = failure(world, source("secret/data/app", "token"), {"VAULT_TOKEN": "wrong-token"})
    assert "403" in denied and "permission denied" in denied


def test_a_dynamic_secret_is_extended_then_replaced_then_revoked(world, vault):
    """Vault's RabbitMQ engine makes and deletes its users here, so the test sees them."""
    users = {}

    def manage(exchange):
        name = exchange.request.target.removeprefix("/api/users/")
        if exchange.request.method == "PUT":
            users[name] = json.loads(exchange.read_body())["password"]
        else:
            del users[name]
        exchange.respond(status=204)

    queue = world.web("queue.test", handler=manage)
    vault.call("POST", "sys/mounts/queue", type="rabbitmq")
    vault.call("POST", "queue/config/connection", connection_uri=f"http://{queue.site.v4}",
               username="admin", password="admin", verify_connection=False)
    vault.call("POST", "queue/config/lease", ttl=8, max_ttl=14)
    vault.call("POST", "queue/roles/app", tags="worker")

    borrower = Borrower(world, source("queue/creds/app", ["username", "password"]), ENV)
    first = borrower.value()
    assert [first] == [f"{name}:{password}" for name, password in users.items()]
    eventually(lambda: borrower.value() and borrower.leases(action="renew"), lambda: "a renewal")
    assert borrower.value() == first
    name, _, password = borrower.next_value(first).partition(":")
    assert users[name] == password
    borrower.box.finish()
    assert name not in users
    assert borrower.leases(action="revoke") and borrower.leases(error="source-failed") == []


def test_an_engine_can_be_given_parameters(world, vault):
    vault.call("POST", "sys/mounts/ssh", type="ssh")
    vault.call("POST", "ssh/roles/app", key_type="otp", default_user="app",
               cidr_list="198.51.100.0/24")
    borrower = Borrower(world, source("ssh/creds/app", "key", parameters={"ip": "198.51.100.7"}),
                        ENV)
    assert vault.call("POST", "ssh/verify", otp=borrower.value())["data"]["ip"] == "198.51.100.7"


def test_a_namespace_is_named_in_each_request(world):
    """The free edition has none, so this server is scripted."""
    server = world.web("vault.test", handler=lambda exchange: exchange.respond(
        b'{"data": {"token": "namespaced"}}'))
    from_vault = source("kv/app", "token", address="https://vault.test", namespace="team/a")
    assert Borrower(world, from_vault, ENV).value() == "namespaced"
    assert server.requests[0].header("X-Vault-Namespace") == "team/a"


def test_a_lease_that_was_extended_by_too_little_is_still_revoked(world):
    """Scripted, because a real one would end the lease by itself as the test looked."""
    calls = {"renew": [], "revoke": []}

    def serve(exchange):
        action = exchange.request.target.rpartition("/")[2]
        if action in calls:
            calls[action].append(json.loads(exchange.read_body())["lease_id"])
        exchange.respond(json.dumps({
            "lease_id": f"lease-{len(server.requests)}", "renewable": True, "data": {"key": "k"},
            "lease_duration": 1 if action == "renew" else 2}).encode())

    server = world.web("vault.test", handler=serve)
    borrower = Borrower(world, source("db/creds/app", "key", address="https://vault.test"), ENV)
    eventually(lambda: borrower.value() and calls["renew"], lambda: "an extension")
    eventually(lambda: calls["renew"][0] in calls["revoke"], lambda: f"a revocation in {calls}")
