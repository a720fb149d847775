"""What each form of rule lets through, on real connections."""
import pytest

from checks import (FAILURE, assert_echoes, assert_refused, assert_request_denied,
                    assert_unresolvable)


@pytest.mark.parametrize("policy", [None, "", "version: 1\n", "network: {}\n",
                                    "network:\n  allow: []\n"])
def test_an_empty_or_missing_policy_denies_everything(world, exeat, user, policy):
    origin = world.web("ok.test")
    flags = [] if policy is None else ["-p", user.write("~/policy.yaml", policy)]
    box = exeat.sandbox(*flags)
    assert_unresolvable(box, "ok.test")
    assert_refused(box, origin.site.v4, 443)
    box.log.denial("host-not-allowed", host="ok.test")
    world.assert_nothing_left_the_host()
    assert exeat.sandbox(*flags, "-a", "ok.test").https("ok.test").get().status == 200


def test_a_policy_lying_in_the_workspace_is_not_read(world, exeat, user):
    world.web("ok.test")
    for name in ("exeat.yaml", ".exeat.yaml", "policy.yaml"):
        user.write(name, "network: {allow: [ok.test]}\n")
    assert_unresolvable(exeat.sandbox(), "ok.test")
    assert exeat.sandbox("-p", "exeat.yaml").https("ok.test").get().status == 200


@pytest.mark.parametrize("port", [22, 853, 8080, 9999])
def test_a_rule_without_ports_covers_only_the_web(world, exeat, port):
    world.web("ok.test")
    world.tcp("ok.test", port)
    box = exeat.sandbox("-a", "ok.test")
    assert_refused(box, "ok.test", port)
    box.log.denial("port-not-allowed", host="ok.test", port=port)
    world.assert_nothing_left_the_host()
    assert box.https("ok.test").get().status == box.http("ok.test").get().status == 200
    assert_echoes(exeat.sandbox("-a", f"ok.test:{port}"), "ok.test", port)


@pytest.mark.parametrize("ports, allowed, denied", [
    ("5432", [5432], [5431, 5433]),
    ("8000-8100", [8000, 8050, 8100], [7999, 8101]),
])
def test_raw_tcp_is_policed_by_name_and_port(world, exeat, ports, allowed, denied):
    for port in allowed + denied:
        world.tcp("db.test", port)
    box = exeat.sandbox("-a", f"db.test:{ports}")
    for port in denied:
        assert_refused(box, "db.test", port)
        box.log.denial("port-not-allowed", host="db.test", port=port)
    world.assert_nothing_left_the_host()
    for port in allowed:
        assert_echoes(box, "db.test", port, bytes(range(256)) * 64)


def test_a_star_covers_every_port(world, exeat):
    box = exeat.sandbox("-a", "db.test:*")
    for port in (1, 22, 65535):
        world.tcp("db.test", port)
        assert_echoes(box, "db.test", port)


@pytest.mark.parametrize("rule, allowed, denied", [
    ("ok.test", ["ok.test", "OK.Test", "ok.test."], ["a.ok.test", "took.test", "ok.test.no.test"]),
    ("OK.TEST.", ["ok.test"], ["no.test"]),
    ("*.ok.test", ["a.ok.test", "a.b.ok.test"], ["ok.test", "took.test"]),
    ("api-*.ok.test", ["api-1.ok.test"], ["api-1.b.ok.test", "api.ok.test"]),
    ("bücher.test", ["xn--bcher-kva.test"], ["bucher.test"]),
])
def test_a_host_pattern_covers_its_names_and_no_others(world, exeat, rule, allowed, denied):
    world.web(*{name.lower().rstrip(".") for name in allowed + denied})
    box = exeat.sandbox("-a", rule)
    for name in denied:
        assert_unresolvable(box, name)
        box.log.denial("host-not-allowed", host=name)
    world.assert_nothing_left_the_host()
    for name in allowed:
        assert box.http(name).get().status == 200
        assert box.output("curl", "-sS", f"https://{name}/") == "hello\n"


@pytest.mark.parametrize("allowed, denied, port", [("https", "http", 80), ("http", "https", 443)])
def test_a_pasted_url_covers_only_its_scheme(world, exeat, allowed, denied, port):
    world.web("ok.test")
    box = exeat.sandbox("-a", f"{allowed}://ok.test/")
    assert_request_denied(lambda: getattr(box, denied)("ok.test").get())
    box.log.denial("port-not-allowed", host="ok.test", port=port)
    world.assert_nothing_left_the_host()
    assert getattr(box, allowed)("ok.test").get("/any/path").status == 200


def test_deny_beats_allow_on_every_port(world, exeat):
    world.tcp("a.ok.test", 22)
    world.tcp("uploads.ok.test", 22)
    box = exeat.sandbox("-a", "*.ok.test:22", "--deny", "uploads.ok.test")
    assert_refused(box, "uploads.ok.test", 22)
    assert "uploads.ok.test" in box.log.denial("deny-rule", host="uploads.ok.test")["rule"]
    world.assert_nothing_left_the_host()
    assert_echoes(box, "a.ok.test", 22)


@pytest.mark.parametrize("family, rule", [
    ("v4", "{}:22"), ("v4", "198.51.100.10/32:22"), ("v6", "[{}]:22"),
])
def test_a_literal_address_needs_a_rule_of_its_own(world, exeat, family, rule):
    allowed = getattr(world.tcp("ok.test", 22).site, family)
    named = getattr(world.tcp("named.test", 22).site, family)
    box = exeat.sandbox("-a", rule.format(allowed), "-a", "named.test:22")
    assert_refused(box, named, 22)
    assert_refused(box, allowed, 23)
    box.log.find("connect", decision="deny", port=22)
    box.log.find("connect", decision="deny", port=23)
    world.assert_nothing_left_the_host()
    assert_echoes(box, allowed, 22)
    assert world.resolver.queries == []


def test_a_subnet_covers_addresses_but_not_names_that_resolve_into_it(world, exeat):
    origin = world.tcp("ok.test", 22)
    box = exeat.sandbox("-a", "198.51.100.0/24:22")
    assert_unresolvable(box, "ok.test")
    world.assert_nothing_left_the_host()
    assert_echoes(box, origin.site.v4, 22)


@pytest.mark.parametrize("family, rule", [("v4", "{}"), ("v6", "[{}]")])
def test_https_to_a_literal_address_can_be_inspected(world, exeat, family, rule):
    address = getattr(world.web("ok.test").site, family)
    box = exeat.sandbox("--inspect", "-a", rule.format(address))
    assert box.https(address).get().text == "hello\n"
    box.log.find("request", decision="allow")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("method, path, reason", [
    ("POST", "/repos/acme/a", "request-not-allowed"),
    ("GET", "/repos/other/a", "request-not-allowed"),
    ("GET", "/repos/acme-evil/a", "request-not-allowed"),
    ("GET", "/users/a/b/keys", "request-not-allowed"),
    ("GET", "/repos/acme/private/a", "deny-rule"),
    ("GET", "/repos/acme/%70rivate/a", "deny-rule"),
    ("GET", "/repos/acme/../other", "ambiguous-path"),
    ("GET", "/repos/acme/%2e%2e/other", "ambiguous-path"),
    ("GET", "/repos/acme/..\\other", "ambiguous-path"),
])
def test_method_and_path_rules_judge_each_request(world, exeat, scheme, method, path, reason):
    origin = world.web("api.test")
    box = exeat.sandbox("-a", "GET,HEAD api.test/repos/acme/**", "-a", "api.test/users/*/keys",
                        "--deny", "api.test/repos/acme/private/**")
    connect = getattr(box, scheme)

    assert connect("api.test").request(method, path).status == 403
    box.log.denial(reason, event="request", host="api.test", method=method)
    world.assert_nothing_left_the_host()

    allowed = [("GET", "/repos/acme/a/b?x=1"), ("HEAD", "/repos/acme/a"), ("PUT", "/users/a/keys")]
    client = connect("api.test")
    assert [client.request(*request).status for request in allowed] == [200, 200, 200]
    assert client.request(method, path).status == 403
    assert [(seen.method, seen.target) for seen in origin.requests] == allowed


def test_an_odd_path_passes_unchanged_where_no_rule_looks_at_paths(world, exeat):
    origin = world.web("ok.test")
    target = "/a/../b//%2e%2E/@scope%2fname?q=%00&r=/../"
    assert exeat.sandbox("--inspect", "-a", "ok.test").https("ok.test").get(target).status == 200
    assert origin.requests[0].target == target


def test_the_long_form_of_a_rule_means_the_same(world, exeat):
    world.web("api.test")
    rule = {"host": "api.test", "methods": ["GET"], "paths": ["/a/**"]}
    box = exeat.sandbox(*exeat.policy(network={"allow": [rule]}))
    assert box.https("api.test").request("PUT", "/a/b").status == 403
    assert box.https("api.test").get("/b").status == 403
    world.assert_nothing_left_the_host()
    assert box.https("api.test").get("/a/b").status == 200


@pytest.mark.parametrize("rule", ["", "ok.test:0", "ok.test:70000", "ok.test:90-80", "ok..test",
                                  "user@ok.test", "198.51.100.0/33:22"])
def test_an_impossible_rule_stops_the_launch(exeat, user, rule):
    run = exeat("run", "-a", rule, "--", "touch", "marker")
    assert run.status == FAILURE
    assert run.stderr.startswith("exeat: --allow")
    assert not user.path("marker").exists()
