"""Where a secret is put, and which other credentials may travel to its hosts."""
import base64

import pytest

from checks import CANARY, bearer, with_secret

FOREIGN = "sk-stranger-0123456789abcdef0123456789"


def with_keys(exeat, value=CANARY, **keys):
    secret = {"from": {"env": "TOKEN"}, "hosts": "api.test", **keys}
    return exeat.sandbox("-a", "api.test", *exeat.policy(secrets={"TOKEN": secret}),
                         env={"TOKEN": value})


def basic(user, password):
    return [("Authorization", "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode())]


def test_only_the_named_parameter_is_swapped_and_the_log_has_no_query(world, exeat):
    origin = world.web("api.test")
    box = with_keys(exeat, value="a value&more=1", query="token")
    placeholder = box.env["TOKEN"]
    box.https("api.test").get(f"/{placeholder}?a={placeholder}&token={placeholder}&z")
    assert origin.requests[0].target == (
        f"/{placeholder}?a={placeholder}&token=a%20value%26more%3D1&z")
    assert box.log.find("request", secret="TOKEN")["path"] == f"/{placeholder}"


def test_the_path_is_swapped_on_request_and_logged_as_it_was_sent(world, exeat):
    origin = world.web("api.test")
    box = with_keys(exeat, value="123:" + CANARY, path=True)
    box.https("api.test").get(f"/bot{box.env['TOKEN']}/send")
    assert origin.requests[0].target == f"/bot123:{CANARY}/send"
    box.log.find("response")
    assert CANARY not in box.log.text


@pytest.mark.parametrize("start", ["/%", "/%4"])
def test_a_value_never_completes_an_escape_in_the_path(world, exeat, start):
    origin = world.web("api.test")
    box = with_keys(exeat, value="123:" + CANARY, path=True, placeholder={"prefix": "ab"})
    target = f"/{box.env['TOKEN']}{start}{box.env['TOKEN']}"
    box.https("api.test").get(target)
    assert origin.requests[0].target == target


@pytest.mark.parametrize("inject, expected", [
    ("bearer", bearer(CANARY)), ({"basic": "git"}, basic("git", CANARY)),
    ({"header": "X-Key", "prefix": "k="}, [("X-Key", f"k={CANARY}")]),
])
def test_a_request_with_no_credential_is_given_one_within_the_scope(world, exeat, inject, expected):
    origin = world.web("api.test")
    box = with_keys(exeat, inject=inject, hosts="GET api.test/mine/**")
    for client, path in ((box.https, "/mine/a"), (box.https, "/other"), (box.http, "/mine/a")):
        client("api.test").get(path)
    [(name, value)] = expected
    assert [request.header(name) for request in origin.requests] == [value, None, None]


def test_a_placeholder_in_a_place_that_is_not_named_is_a_warning(world, exeat):
    origin = world.web("api.test")
    box = with_keys(exeat)
    box.https("api.test").get("/", bearer(box.env["TOKEN"]))
    assert box.log.all("lease", warning="wrong-place") == []
    box.https("api.test").get("/", [("X-Own-Key", box.env["TOKEN"])])
    assert origin.requests[1].header("X-Own-Key") == box.env["TOKEN"]
    assert "headers, query or path" in box.log.find("lease", warning="wrong-place")["remedy"]


def test_a_method_override_cannot_take_a_secret_out_of_its_scope(world, exeat):
    origin = world.web("api.test")
    box = with_keys(exeat, inject="bearer", hosts="GET api.test")
    box.https("api.test").get("/", [("X-HTTP-Method-Override", "DELETE")])
    assert origin.requests[0].header("authorization") is None


def test_a_method_override_is_judged_as_the_method(world, exeat):
    origin = world.web("ok.test")
    client = exeat.sandbox("-a", "GET,POST ok.test").https("ok.test")
    assert client.request("POST", "/", [("X-HTTP-Method-Override", "DELETE")]).status == 403
    assert origin.requests == []
    assert client.request("POST", "/", [("X-HTTP-Method-Override", "GET")]).status == 200


@pytest.mark.parametrize("target, headers", [
    ("/", lambda ours: bearer(FOREIGN)),
    ("/", lambda ours: [*bearer(ours), ("X-Api-Key", FOREIGN)]),
    ("/", lambda ours: [*bearer(FOREIGN), *bearer(ours)]),
    ("/", lambda ours: bearer(f"short, {ours}")),
    ("/", lambda ours: bearer(f"{ours} {FOREIGN}")),
    ("/", lambda ours: basic(FOREIGN, ours)),
    ("/", lambda ours: basic("3f2b8c1e-77d2-4a68-a3e1-5f1c9e77d2b0", ours)),
    ("/", lambda ours: basic("glpat-xkQwRtzPmNbvLcHsJdFg", ours)),
    ("/", lambda ours: basic("key-qwhzkrtpmnbvlchsjdfgyexa", ours)),
    ("/", lambda ours: basic("stranger", "password")),
    (f"/?access%5Ftoken={FOREIGN}", bearer),
])
def test_a_strangers_credential_is_refused_on_a_secrets_host(world, exeat, target, headers):
    origin = world.web("api.test")
    box = with_secret(exeat)
    response = box.https("api.test").get(target, headers(box.env["TOKEN"]))
    assert response.status == 403 and "other_credentials" in response.text
    box.log.denial("foreign-credential", host="api.test")
    assert origin.connections == [] and FOREIGN not in box.log.text
    lenient = with_keys(exeat, other_credentials="allow")
    assert lenient.https("api.test").get(target, headers(lenient.env["TOKEN"])).status == 200


@pytest.mark.parametrize("headers", [
    lambda ours: [], bearer, lambda ours: [("Authorization", f'Token token="{ours}"')],
    lambda ours: basic("x-access-token", ours), lambda ours: basic(ours, "x-oauth-basic"),
    lambda ours: basic("a.person.with.a.long.name@mail.test", ours),
    lambda ours: [("X-Api-Key", ours), ("Authorization", "")],
])
def test_the_usual_ways_of_sending_our_own_are_not_taken_for_a_strangers(world, exeat, headers):
    world.web("api.test")
    box = with_secret(exeat)
    assert box.https("api.test").get("/", headers(box.env["TOKEN"])).status == 200


def test_a_long_user_name_is_not_taken_for_a_strangers_credential(world, exeat):
    origin = world.web("api.test")
    box = with_secret(exeat)
    for name in ("x-bitbucket-api-token-auth", "gitlab+deploy-token-1234567",
                 "robot$Storefront+release-pipeline", "00000000-0000-0000-0000-000000000000"):
        box.output("curl", "-fsS", "-u", f"{name}:{box.env['TOKEN']}", "https://api.test/")
        assert origin.requests[-1].header("authorization") == basic(name, CANARY)[0][1]


def test_a_placeholder_sent_elsewhere_is_not_swapped_and_is_a_warning(world, exeat):
    origin = world.web("ok.test")
    box = with_secret(exeat, "--inspect", "-a", "ok.test")
    assert box.https("ok.test").get("/", bearer(box.env["TOKEN"])).status == 200
    assert origin.requests[0].header("authorization") == f"Bearer {box.env['TOKEN']}"
    box.log.find("lease", warning="wrong-host", secret="TOKEN", host="ok.test")
    assert "warning: secret TOKEN for ok.test" in box.finish().stderr


def test_a_redirect_is_judged_anew_and_carries_no_secret(world, exeat):
    def redirect(exchange):
        location = f"https://{exchange.request.target[1:]}/"
        exchange.respond(status=302, headers=[("Location", location)])

    world.web("api.test", handler=redirect)
    cdn, denied = world.web("cdn.test"), world.web("no.test")
    box = with_secret(exeat, "-a", "cdn.test")
    curl = ["curl", "-s", "--location-trusted", "-H", f"Authorization: Bearer {box.env['TOKEN']}"]
    assert box.output(*curl, "https://api.test/cdn.test") == "hello\n"
    assert cdn.requests[0].header("authorization") == f"Bearer {box.env['TOKEN']}"
    assert box.run(*curl, "https://api.test/no.test").returncode != 0
    assert denied.connections == [] and "denied no.test" in box.finish().stderr
