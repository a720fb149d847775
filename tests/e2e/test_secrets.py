"""A secret reaches its own hosts over verified TLS, and nothing else."""
import base64
import os
import re

import pytest

from checks import CANARY, FAILURE, bearer, memory_holds, with_secret
from world.authority import Authority
from world.git_server import basic


def authorizations(origin):
    return [request.header("Authorization") for request in origin.requests]


def secret_policy(exeat, **fields):
    secret = {"from": {"env": "TOKEN"}, "hosts": ["api.test"], **fields}
    return exeat.policy(network={"allow": ["api.test"]}, secrets={"TOKEN": secret})


def test_the_workload_holds_a_placeholder_that_is_new_for_each_run(exeat):
    first, second = (with_secret(exeat).env["TOKEN"] for _ in "12")
    assert len({first, second, CANARY}) == 3
    assert len(first) >= 16


@pytest.mark.parametrize("name, template", [
    ("Authorization", "Bearer {}"), ("authorization", "token {}"), ("X-Api-Key", "{}"),
])
def test_the_placeholder_is_swapped_in_credential_headers(world, exeat, name, template):
    origin = world.web("api.test")
    box = with_secret(exeat)
    assert box.https("api.test").get("/", [(name, template.format(box.env["TOKEN"]))]).status == 200
    assert origin.requests[0].header(name) == template.format(CANARY)
    box.log.find("request", host="api.test", decision="allow", secret="TOKEN")


@pytest.mark.parametrize("field", ["user", "password"])
@pytest.mark.parametrize("write_size", [1, 4096])
def test_the_placeholder_is_swapped_inside_basic_however_it_comes(world, exeat, field, write_size):
    def credentials(token, other):
        return basic(token, other) if field == "user" else basic(other, token)

    origin = world.web("api.test")
    box = with_secret(exeat)
    client = box.https("api.test")
    # These put the token at each of Base64's three alignments, on one reused connection.
    others = ["", "x", "xy"]
    for other in others:
        data = client.format("GET", "/", [("Authorization", credentials(box.env["TOKEN"], other))])
        for at in range(0, len(data), write_size):
            client.send(data[at:at + write_size])
        assert client.response().status == 200
    assert authorizations(origin) == [credentials(CANARY, other) for other in others]


def test_bodies_targets_and_other_headers_pass_untouched(world, exeat):
    origin = world.web("api.test")
    box = with_secret(exeat)
    token = box.env["TOKEN"]
    box.https("api.test").request("POST", f"/{token}?t={token}",
                                  [*bearer(token), ("User-Agent", token)], token.encode())
    [seen] = origin.requests
    assert seen.header("Authorization") == f"Bearer {CANARY}"
    assert (seen.target, seen.header("User-Agent")) == (f"/{token}?t={token}", token)
    assert seen.body == token.encode()


def test_a_policy_can_name_the_headers(world, exeat):
    origin = world.web("api.test")
    box = exeat.sandbox(*secret_policy(exeat, headers=["X-Custom"]), env={"TOKEN": CANARY})
    token = box.env["TOKEN"]
    box.https("api.test").get("/", bearer(token))
    assert CANARY not in repr(origin.requests)
    box.https("api.test").get("/", [("x-custom", token)])
    assert origin.requests[-1].header("X-Custom") == CANARY


@pytest.mark.parametrize("scheme, host, port", [
    ("https", "ok.test", 443), ("http", "api.test", 80), ("https", "api.test", 8443),
], ids=["other host", "plain HTTP", "other port"])
def test_the_value_goes_nowhere_but_its_own_host_and_port(world, exeat, scheme, host, port):
    origins = [world.web("api.test", "ok.test"), world.web("api.test", ports=(8080, 8443))]
    box = with_secret(exeat, "--inspect", "-a", "ok.test", "-a", "api.test", "-a", "api.test:8443")
    getattr(box, scheme)(host, port).get("/", bearer(box.env["TOKEN"]))
    assert CANARY not in repr([origin.requests for origin in origins])
    assert box.log.all("request", decision="allow", secret="TOKEN") == []
    box.https("api.test").get("/", bearer(box.env["TOKEN"]))
    assert authorizations(origins[0])[-1] == f"Bearer {CANARY}"


@pytest.mark.parametrize("fault, cause", [
    ("unknown authority", "issuer|self.signed"), ("other name", "name"), ("expired", "expired"),
])
def test_the_value_is_not_sent_to_an_origin_with_a_bad_certificate(world, exeat, fault, cause):
    authority = world.authority
    if fault == "unknown authority":
        authority = Authority("stranger", world.server_directory("stranger"))
    names = ["no.test"] if fault == "other name" else ["api.test"]
    origin = world.web("api.test", certificate=authority.issue(names, expired=fault == "expired"))
    box = with_secret(exeat)
    response = box.https("api.test").get("/", bearer(box.env["TOKEN"]))
    assert response.status == 502
    assert re.search(cause, response.text), response.text
    assert origin.requests == []
    assert re.search(cause, box.log.find(error="bad-certificate", host="api.test")["detail"])


def test_a_policy_can_name_an_authority_for_origins(world, exeat, user):
    company = Authority("company", world.server_directory("company"))
    origin = world.web("api.test", certificate=company.issue(["api.test"]))
    user.write("~/policies/company.pem", company.pem)
    box = with_secret(exeat, *exeat.policy(network={"upstream": {"ca": "company.pem"}}))
    assert box.https("api.test").get("/", bearer(box.env["TOKEN"])).status == 200
    assert authorizations(origin) == [f"Bearer {CANARY}"]


def test_a_secret_bound_to_two_hosts_works_on_both(world, exeat):
    origins = {name: world.web(name) for name in ("api.test", "uploads.test")}
    box = with_secret(exeat, hosts="api.test,uploads.test")
    for name, origin in origins.items():
        box.https(name).get("/", bearer(box.env["TOKEN"]))
        assert authorizations(origin) == [f"Bearer {CANARY}"]


def test_two_secrets_do_not_cross(world, exeat):
    api, other = world.web("api.test"), world.web("other.test")
    box = exeat.sandbox("-s", "A@api.test", "-s", "B@other.test", env={"A": CANARY, "B": "b" * 20})
    for name in "AB":
        box.https("other.test").get("/", bearer(box.env[name]))
    box.https("api.test").get("/", bearer(box.env["A"]))
    assert CANARY not in repr(other.requests)
    assert authorizations(other)[-1] == "Bearer " + "b" * 20
    assert authorizations(api) == [f"Bearer {CANARY}"]


def test_the_secret_flag_does_not_widen_a_narrower_rule(world, exeat):
    world.web("api.test")
    box = with_secret(exeat, "-a", "GET api.test/user")
    assert box.https("api.test").request("DELETE", "/user", bearer(box.env["TOKEN"])).status == 403
    world.assert_nothing_left_the_host()
    assert box.https("api.test").get("/user", bearer(box.env["TOKEN"])).status == 200


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_secret_can_come_from_a_file_beside_the_policy(world, exeat, user, ending):
    origin = world.web("api.test")
    file = user.write("~/policies/token", CANARY + ending, 0o600)
    box = exeat.sandbox(*secret_policy(exeat, **{"from": {"file": "token"}}))
    box.https("api.test").get("/", bearer(box.env["TOKEN"]))
    assert authorizations(origin) == [f"Bearer {CANARY}"]
    assert box.run("cat", file).stdout == ""


@pytest.mark.parametrize("path, flags", [
    ("keys/token", []), ("~/keys/token", ["--read", "~/keys"])])
def test_a_secrets_file_in_a_directory_that_is_shared_live_is_refused(exeat, user, path, flags):
    file = user.write(path, CANARY, 0o600)
    policy = secret_policy(exeat, **{"from": {"file": str(file)}})
    run = exeat("run", *policy, *flags, "--", "true")
    assert run.status == FAILURE and str(file) in run.stderr and "--hide" in run.stderr
    box = exeat.sandbox(*policy, *flags, "--hide", file.parent)
    user.write(f"{path}.new", CANARY).rename(file)
    assert box.listdir(file.parent) == []


def test_a_secrets_file_in_etc_needs_a_directory_that_is_not_public(exeat, user):
    file = user.write("~/etc/keys/token", CANARY, 0o600)
    via = ["unshare", "-m", "sh", "-c", 'mount --bind ~/etc /etc/default && exec "$@"', "-"]
    policy = secret_policy(exeat, **{"from": {"file": "/etc/default/keys/token"}})
    assert "sees the directory" in exeat("run", *policy, "--", "true", via=via).stderr
    file.parent.chmod(0o700)
    assert "denied" in exeat("run", *policy, "--", "ls", "/etc/default/keys", via=via).stderr


def test_a_secrets_file_on_an_overlay_is_sealed(exeat, user):
    file = user.write("token", CANARY, 0o600)
    user.write("notes", "public")
    box = exeat.sandbox("--ephemeral", *secret_policy(exeat, **{"from": {"file": str(file)}}))
    assert box.run("cat", "token", "notes").stdout == "public"
    user.write("new", CANARY).rename(file)
    assert box.run("cat", "token").stdout == ""


def test_passing_a_secrets_variable_does_not_reveal_it(exeat):
    run = exeat("run", "-s", "TOKEN@api.test", "-e", "TOKEN", "--", "env", env={"TOKEN": CANARY})
    assert run.status in (0, FAILURE)
    assert CANARY not in run.stdout + run.stderr


@pytest.mark.parametrize("env", [{}, {"TOKEN": ""}, {"TOKEN": f"{CANARY}\r\nX-Injected: 1"}],
                         ids=["unset", "empty", "line break"])
def test_an_unusable_value_stops_the_launch_without_being_shown(exeat, user, env):
    run = exeat("run", "-s", "TOKEN@api.test", "--", "touch", "marker", env=env)
    assert run.status == FAILURE
    assert "TOKEN" in run.stderr and CANARY not in run.stderr
    assert not user.path("marker").exists()


def test_no_output_holds_the_value_or_a_query(world, exeat):
    origin = world.web("api.test")
    box = with_secret(exeat, "-a", "GET api.test")
    token, query = box.env["TOKEN"], "/path?key=query-marker"
    answers = [
        box.https("api.test").get(query, bearer(token)),
        box.https("api.test").get(query, [("Authorization", basic("me", token))]),
        box.https("api.test").request("POST", query, bearer(token)),
        box.https("api.test").get(query, [*bearer(token), ("Content-Length", "x")]),
        box.https("api.test").get(query + " x", bearer(token)),
    ]
    assert [answer.status for answer in answers] == [200, 200, 403, 400, 400]
    assert CANARY in repr(origin.requests)
    run = box.finish()
    shown = exeat("log", box.log.path).succeeded()
    everything = repr(answers) + run.stdout + run.stderr + box.log.text + shown
    for marker in (CANARY, basic("me", CANARY).split()[1], "query-marker"):
        assert marker not in everything


def test_the_value_is_in_no_environment_or_file_inside(exeat):
    box = with_secret(exeat)
    found = box.run("sh", "-c", """
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        find /etc /run /tmp /var "$HOME" -type f -size -1000k -exec cat {} +""").stdout
    assert box.env["TOKEN"] in found
    assert CANARY not in found and base64.b64encode(CANARY.encode()).decode() not in found
    assert "PRIVATE KEY" not in found


@pytest.mark.skipif(os.geteuid() != 0, reason="NOT TESTED: reading undumpable memory needs root")
@pytest.mark.parametrize("source", ["env", "file"])
def test_the_value_is_not_in_the_memory_of_the_sandboxs_init(world, exeat, sanitized, source):
    if sanitized and source == "env":
        pytest.skip("NOT TESTED on this build: ASan keeps its own copy of the environment")
    world.web("api.test")
    file = exeat.user.write("~/token", CANARY, 0o600)
    from_file = secret_policy(exeat, **{"from": {"file": str(file)}})
    box = with_secret(exeat) if source == "env" else exeat.sandbox(*from_file)
    box.https("api.test").get("/", bearer(box.env["TOKEN"]))
    assert memory_holds(box.tasks()["gate"], CANARY)
    assert not memory_holds(box.tasks()["init"], CANARY)


def test_a_value_is_kept_out_of_swap_or_the_user_is_told(world, exeat, sanitized):
    if sanitized:
        pytest.skip("NOT TESTED in this build: locked memory, as ASan makes mlock do nothing")
    world.web("api.test")
    box = with_secret(exeat)
    assert box.https("api.test").get("/", bearer(box.env["TOKEN"])).status == 200
    assert box.tasks()["gate"].kibibytes("VmLck") > 0 < box.tasks()["broker"].kibibytes("VmLck")
    run = exeat("run", "-s", "TOKEN@api.test", "true", env={"TOKEN": CANARY},
                under=["prlimit", "--memlock=0"])
    assert run.status == 0 and "cannot keep secrets out of swap" in run.stderr
