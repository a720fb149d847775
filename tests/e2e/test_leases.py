"""A value is fetched when needed, replaced behind its placeholder, and revoked when it ends."""
import base64
import json
import os
import re
import threading
import time
import uuid

import pytest

from checks import CANARY, bearer, memory_holds
from world import DEADLINE, eventually
from world.git_server import basic, git_backend
from world.lending import Borrower, failed_launch, secret_policy
from world.token_services import CLIENT_SECRET, GitHubApi, OAuthServer, answer, unbase64url

ENV = {"CLIENT_SECRET": CLIENT_SECRET}
LEASE_TERMS_MAX = 16
TAIL = "Zq7Lm2Xw9Rt4Kb8Vn3Hs6Dj1Pf5Gc0Yu" * 4


@pytest.fixture
def login(world):
    return OAuthServer(world)


@pytest.fixture
def release(world):
    """What a hanging server waits for. It is set before the world waits for its servers."""
    event = threading.Event()
    yield event
    event.set()


def placeholder_for(world, value, **keys):
    policy = secret_policy(world, {"env": "TOKEN"}, **keys)
    run = world.exeat("run", *policy, "--", "printenv", "TOKEN", env={"TOKEN": value})
    return run.succeeded().strip()


@pytest.mark.parametrize("value, shape", [
    ("ghp_" + TAIL[:36], r"ghp_[A-Za-z0-9]{36}"),
    (f"github_pat_{TAIL[:22]}_{TAIL[:59]}", r"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    ("sk-ant-api03-" + TAIL[:95], r"sk-ant-api03-[A-Za-z0-9]{95}"),
    ("0123456789abcdef" * 4, r"[0-9a-f]{64}"),
    (str(uuid.uuid4()), r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("unlisted_" + TAIL[:41], r"exeat_[A-Za-z0-9]{44}"),
    ("short_password", r"exeat_[A-Za-z0-9]{34}"),
], ids=["GitHub", "fine-grained", "longest prefix", "hex", "UUID", "unlisted", "password"])
def test_a_placeholder_keeps_only_what_is_public_of_a_token(world, value, shape):
    placeholder = placeholder_for(world, value)
    assert re.fullmatch(shape, placeholder)
    assert value[-12:] not in placeholder


def test_a_jwts_placeholder_is_a_live_jwt_without_its_claims(world):
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
             for part in ({"alg": "HS256"}, {"sub": "private-subject", "exp": 1})]
    header, claims, signature = map(unbase64url,
                                    placeholder_for(world, ".".join([*parts, TAIL])).split("."))
    assert json.loads(header)["typ"] == "JWT" and len(signature) == 256
    assert json.loads(claims)["exp"] > time.time() + 86400 and b"private" not in claims


def test_a_client_that_insists_on_a_shape_accepts_the_placeholder(world):
    borrower = Borrower(world, {"env": "TOKEN"}, {"TOKEN": CANARY},
                        placeholder={"prefix": "acme-", "length": 29, "alphabet": "0123456789"})
    borrower.box.output("sh", "-ec", """
        echo "$TOKEN" | grep -Eqx 'acme-[0-9]{24}'
        curl -fsS -H "Authorization: Bearer $TOKEN" https://api.test/""")
    assert borrower.origin.requests[0].header("Authorization") == f"Bearer {CANARY}"


def test_a_changed_file_is_used_for_the_next_request_on_the_connection(world, user):
    file = user.write("~/token", "first\n")
    borrower = Borrower(world, {"file": str(file)})
    assert [borrower.value(), borrower.value()] == ["first", "first"]
    user.write("~/token.new", "second\n").rename(file)
    assert [borrower.value(), borrower.value()] == ["second", "second"]
    assert len(borrower.origin.connections) == 1
    assert [record["action"] for record in borrower.leases()] == ["issue", "renew"]


def test_nothing_is_fetched_until_it_is_used(world, login):
    borrower = Borrower(world, login.source(), ENV)
    assert borrower.box.https("api.test").get("/").status == 200
    borrower.box.finish()
    assert login.origin.connections == [] and borrower.leases() == []


def test_one_fetch_serves_all_who_wait_and_stalls_nobody_else(world, login, release):
    login.interfere = lambda exchange: not release.wait(DEADLINE)
    borrower = Borrower(world, login.source(), ENV)
    clients = [borrower.box.https("api.test") for _ in range(8)]
    for client in clients:
        client.send(client.format("GET", "/", borrower.headers))
    eventually(lambda: login.origin.requests, lambda: "the fetch")
    assert borrower.box.https("api.test").get("/public").status == 200
    release.set()
    assert [client.response().status for client in clients] == [200] * 8
    assert len(login.issued) == 1


def test_after_its_ttl_a_value_is_replaced_and_then_revoked(world, login):
    borrower = Borrower(world, login.source(), ENV, ttl="500ms")
    first = borrower.value()
    assert borrower.next_value(first) in login.issued[1:]
    eventually(lambda: first in login.revoked, lambda: "the revocation")
    shown = borrower.everything_shown()
    assert set(login.revoked) >= set(login.issued[:2])
    assert [len(borrower.leases(action="issue")), borrower.leases(error="source-failed")] == [1, []]
    assert borrower.leases(action="renew") and borrower.leases(action="revoke")
    assert not any(value in shown for value in [*login.issued, CLIENT_SECRET])


def test_the_old_value_serves_while_its_renewal_fails(world, login):
    borrower = Borrower(world, login.source(), ENV, ttl="8s")
    first = borrower.value()
    login.interfere = lambda exchange: not answer(exchange, {}, 429, [("Retry-After", "600")])
    statuses_after_failure = []

    def has_ended():
        failed = borrower.leases(action="renew", error="source-failed")
        status = borrower.request().status
        statuses_after_failure.extend([status] * len(failed))
        return status == 502

    eventually(has_ended, lambda: "the lease's end")
    assert 200 in statuses_after_failure
    assert {request.header("Authorization") for request in borrower.origin.requests} == {
        f"Bearer {first}"}
    assert [request.target for request in login.origin.requests].count("/token") == 2


def test_a_token_that_the_source_hands_out_again_is_not_revoked_while_in_use(world, login):
    login.interfere = lambda exchange: exchange.request.target == "/token" and not answer(
        exchange, {"access_token": CANARY})
    borrower = Borrower(world, login.source(), ENV, ttl="2s")
    eventually(lambda: borrower.value() and borrower.leases(action="renew"), lambda: "a renewal")
    borrower.box.finish()
    assert login.revoked == [CANARY]


def test_at_its_expiry_a_secret_is_revoked_and_refused(world, login):
    borrower = Borrower(world, login.source(), ENV, expires="6s")
    value = borrower.value()
    eventually(lambda: login.revoked == [value], lambda: "the revocation")
    assert borrower.request().status == 403
    assert (len(borrower.origin.requests), login.issued) == (1, [value])
    borrower.box.log.denial("secret-expired", "lease", action="refuse")


def test_a_secret_is_refused_after_its_last_use(world):
    borrower = Borrower(world, {"env": "TOKEN"}, {"TOKEN": CANARY}, max_uses=2)
    assert [borrower.request().status for _ in "123"] == [200, 200, 403]
    assert len(borrower.origin.requests) == 2
    borrower.box.log.denial("secret-used-up", "lease", action="refuse")


def test_a_secret_keeps_to_the_methods_and_paths_of_its_hosts(world):
    borrower = Borrower(world, {"env": "TOKEN"}, {"TOKEN": CANARY}, hosts=["GET api.test/mine/**"])
    for method, path in [("GET", "/mine/a"), ("POST", "/mine/a"), ("GET", "/theirs")]:
        borrower.box.https("api.test").request(method, path, borrower.headers)
    assert [request.header("Authorization")[7:] for request in borrower.origin.requests] == [
        CANARY, borrower.placeholder, borrower.placeholder]
    borrower.box.log.find("lease", secret="TOKEN", warning="out-of-scope")


def test_a_failing_source_is_asked_again_later(world, login):
    login.interfere = lambda exchange: len(login.origin.requests) == 1 and not answer(
        exchange, {"error": "slow_down"}, 400)
    borrower = Borrower(world, login.source(), ENV)
    assert "400: slow_down" in borrower.failure()
    eventually(lambda: borrower.request().status == 200, lambda: "the recovery")
    assert len(login.origin.requests) == 2
    assert "slow_down" in borrower.box.log.find("lease", error="source-failed")["detail"]


def test_a_hanging_source_fails_its_requests_with_the_cause(world, login, release):
    login.interfere = lambda exchange: release.wait(DEADLINE)
    borrower = Borrower(world, login.source(), ENV, timeout="300ms")
    assert re.search("login.test.*timed out", borrower.failure())


@pytest.mark.parametrize("target", ["/token", "/revoke"])
def test_a_hanging_source_does_not_keep_the_run_from_ending(world, login, release, target):
    login.interfere = lambda exchange: exchange.request.target == target and release.wait()
    borrower = Borrower(world, login.source(), ENV, timeout="1h")
    client = borrower.box.https("api.test")
    client.send(client.format("GET", "/", borrower.headers))
    eventually(lambda: borrower.leases() if target == "/revoke" else login.origin.requests,
               lambda: "the fetch")
    borrower.box.finish()
    borrower.box.log.find("lease", error="source-failed",
                          action="revoke" if target == "/revoke" else "issue")


def test_values_that_await_revocation_have_a_ceiling(world, login, release):
    login.interfere = lambda exchange: exchange.request.target == "/revoke" and not release.wait()
    borrower = Borrower(world, login.source(), ENV, ttl="1ms", timeout="1h")
    eventually(lambda: borrower.request().status == 502, lambda: "the ceiling")
    assert "await revocation" in borrower.failure()
    assert len(login.issued) == LEASE_TERMS_MAX
    release.set()


@pytest.mark.parametrize("character", ["\r", "\n", "\0", "\x1b", "\x7f"])
def test_a_value_with_a_control_character_is_refused_and_revoked(world, login, character):
    token = f"{CANARY}{character}x"
    login.interfere = lambda exchange: exchange.request.target == "/token" and not answer(
        exchange, {"access_token": token})
    borrower = Borrower(world, login.source(), ENV)
    assert "control character" in borrower.failure()
    assert CANARY not in borrower.everything_shown()
    assert login.revoked == [token]


def test_plain_git_clones_and_pushes_with_an_injected_credential(world):
    github = GitHubApi(world)
    first_token = "ghs_0000c0ffee5d81b7a9e3f2d6"
    world.web("api.test", handler=git_backend(world.server_directory("git"),
                                              basic("x-access-token", first_token)))
    box = world.exeat.sandbox(*secret_policy(world, github.source(),
                                             inject={"basic": "x-access-token"}))
    assert box.output("env", "-u", "TOKEN", "sh", "-ec", """
        git clone -q https://api.test/repo.git one
        git -C one -c user.name=A -c user.email=a@a.test commit -q --allow-empty -m pushed
        git -C one push -q origin HEAD:main
        git clone -q https://api.test/repo.git two
        git -C two log --format=%s""") == "pushed\n"
    box.finish()
    assert github.revoked == [first_token]


def test_a_sources_own_credentials_cannot_be_written_out_or_passed_in(world, exeat, login):
    literal = failed_launch(world, login.source(client_secret=CANARY))
    assert "{env: NAME}" in literal.stderr and CANARY not in literal.stderr
    passed = failed_launch(world, login.source(), "-e", "CLIENT_SECRET", env=ENV)
    assert "passing CLIENT_SECRET" in passed.stderr
    assert "CLIENT_SECRET is not set" in failed_launch(world, login.source()).stderr
    effective = exeat("explain", *secret_policy(world, login.source()), "--effective", env=ENV)
    assert "CLIENT_SECRET" in effective.succeeded() and CLIENT_SECRET not in effective.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="NOT TESTED: reading undumpable memory needs root")
def test_no_value_is_anywhere_inside_and_no_minting_credential_is_in_the_gate(
        world, exeat, user, sanitized):
    login, github, origin = OAuthServer(world), GitHubApi(world), world.web("api.test")
    beside = "refresh-token-0a8c41e6b39d57f2"
    values = {name: f"{name.lower()}-{CANARY}" for name in ("ENV", "FILE", "COMMAND")}
    sources = {
        "ENV": {"env": "ENV"},
        "FILE": {"file": {"field": "access", "path": str(user.write(
            "~/tokens.json", json.dumps({"access": values["FILE"], "refresh": beside})))}},
        "COMMAND": {"command": ["cat", str(user.write("~/token", values["COMMAND"]))]},
        "OAUTH": login.source(client_secret={"file": str(user.write("~/client", CLIENT_SECRET))}),
        "GITHUB": github.source(),
    }
    box = exeat.sandbox(*exeat.policy(network={"allow": ["api.test"]}, secrets={
        name: {"from": source, "hosts": ["api.test"], "files": [f"~/{name}"]}
        for name, source in sources.items()}), env={"ENV": values["ENV"]})
    for name in sources:
        assert box.https("api.test").get("/", bearer(box.env[name])).status == 200
    lent = [*values.values(), *login.issued, *github.issued]
    assert [request.header("Authorization")[7:] for request in origin.requests] == lent
    minting = [beside, CLIENT_SECRET, github.pem.splitlines()[5]]

    tasks = box.tasks()
    inside = [tasks["init"], *tasks["init"].descendants()]
    assert all(memory_holds(tasks["gate"], value) for value in lent)
    assert any(memory_holds(task, box.env["OAUTH"]) for task in inside)
    assert [text for text in minting if memory_holds(tasks["gate"], text)] == []
    assert [text for text in minting[1:] if memory_holds(tasks["broker"], text)] == []
    # ASan keeps its own copy of the environment, which init inherits.
    assert [text for text in lent[sanitized:] + minting
            for task in inside if memory_holds(task, text)] == []

    found = box.run("sh", "-c", """
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        find /.exeat /etc /run /tmp /var /home -type f -size -1000k -exec cat {} +""").stdout
    assert box.env["GITHUB"] in found
    run = box.finish()
    everything = found + run.stdout + run.stderr + box.log.text
    assert [text for text in lent + minting if text in everything] == []
