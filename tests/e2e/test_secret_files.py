"""Files that hold a placeholder, and files that are given the value when they are opened."""
import pytest

from checks import CANARY, FAILURE
from world import eventually
from world.git_server import basic
from world.lending import failed_launch, secret_policy
from world.token_services import CLIENT_SECRET, OAuthServer

ENV = {"TOKEN": CANARY}
FROM_ENV = {"env": "TOKEN"}


def hydrating(exeat, source=FROM_ENV, env=ENV, path="~/token", template="{{secret}}", **keys):
    file = {"path": path, "template": template, "hydrate": True}
    secret = {"from": source, "files": [file], **keys}
    return exeat.sandbox(*exeat.policy(secrets={"TOKEN": secret}), env=env)


def test_curl_logs_in_from_a_netrc_that_two_secrets_share(world, exeat, user):
    origins = {name: world.web(f"{name.lower()}.test") for name in "AB"}
    box = exeat.sandbox(*exeat.policy(network={"allow": ["a.test", "b.test"]}, secrets={
        name: {"from": {"env": name}, "hosts": [f"{name}.test"], "files": [{
            "path": "~/.netrc",
            "template": f"machine {name.lower()}.test login me password {{{{secret}}}}"}]}
        for name in origins}), env={name: name + CANARY for name in origins})
    for name, origin in origins.items():
        box.output("curl", "-fsSn", f"https://{name.lower()}.test/")
        assert origin.requests[0].header("Authorization") == basic("me", name + CANARY)
    assert CANARY not in box.read(user.path("~/.netrc"))
    assert not user.path("~/.netrc").exists()


def test_a_file_can_be_put_anywhere_that_is_not_the_hosts(world, exeat, user):
    places = ["/run/secrets/token", "/tmp/token", "~/.config/tool/token"]
    box = exeat.sandbox(*secret_policy(world, FROM_ENV, files=places), env=ENV)
    assert [box.read(user.path(place)) for place in places] == [box.env["TOKEN"]] * 3


def test_a_file_in_the_workspace_is_covered_but_never_created(world, exeat, user):
    keys = {"files": [{"path": ".env", "template": "A={{secret}}\nB={{secret}}\n"}]}
    assert "create an empty one" in failed_launch(world, FROM_ENV, env=ENV, **keys).stderr
    user.write(".env", "the host's")
    box = exeat.sandbox(*secret_policy(world, FROM_ENV, **keys), env=ENV)
    assert box.read(".env") == "A={0}\nB={0}\n".format(box.env["TOKEN"])
    assert user.path(".env").read_text() == "the host's"


@pytest.mark.parametrize("path", ["/", "/proc/token", "/tmp", "/.exeat/token", "/dev/null"])
def test_a_place_that_cannot_hold_a_file_is_refused(world, path):
    assert "no file can be put" in failed_launch(world, FROM_ENV, env=ENV, files=[path]).stderr


@pytest.mark.parametrize("path", ["~/.pgpass", "/run/secrets/db", "existing"])
def test_a_hydrated_file_gives_the_value_and_each_open_is_logged(exeat, user, path):
    user.write("existing", "")
    box = hydrating(exeat, path=path, template="db.test:5432:*:app:{{secret}}\n")
    place = str(user.path(path))
    assert box.log.all("lease") == []
    assert box.read(place) == box.output("cat", place) == f"db.test:5432:*:app:{CANARY}\n"
    assert [record["action"] for record in box.log.all("lease", secret="TOKEN")] == [
        "issue", "hydrate", "hydrate"]
    assert len(box.log.all("open", decision="allow", path=place)) == 2
    assert CANARY not in box.finish().stderr + box.log.text + box.env["TOKEN"]
    assert user.path("existing").read_text() == ""


def test_a_value_that_only_goes_into_a_file_may_have_lines(exeat, user):
    key = "-----BEGIN-----\nline\n-----END-----\n"
    box = hydrating(exeat, {"file": str(user.write("~/key.pem", key))}, template="{{secret}}\n")
    assert box.read(user.path("~/token")) == key


def test_a_hydrated_value_is_renewed_and_revoked(world, exeat, user):
    login = OAuthServer(world)
    box = hydrating(exeat, login.source(), {"CLIENT_SECRET": CLIENT_SECRET}, ttl="300ms")
    first = box.read(user.path("~/token"))
    eventually(lambda: box.read(user.path("~/token")) != first, lambda: "a new value")
    box.finish()
    assert first == login.issued[0] and sorted(login.revoked) == login.issued


def test_a_hydrated_file_opens_no_more_often_than_max_uses(exeat, user):
    box = hydrating(exeat, max_uses=2)
    assert [box.run("cat", user.path("~/token")).stdout for _ in "123"] == [CANARY, CANARY, ""]
    box.log.denial("secret-used-up", "lease", action="refuse")


def test_a_hydrated_file_does_not_open_after_the_secret_expires(exeat, user):
    box = hydrating(exeat, expires="1ms")
    eventually(lambda: box.run("cat", user.path("~/token")).returncode, lambda: "a refusal")
    with pytest.raises(PermissionError):
        box.read(user.path("~/token"))
    box.log.denial("secret-expired", "lease", action="refuse")


def test_a_failing_source_fails_the_open(exeat, user):
    box = hydrating(exeat, {"command": ["false"]})
    with pytest.raises(PermissionError):
        box.read(user.path("~/token"))
    assert "status 1" in box.finish().stderr


def test_an_open_that_waits_for_its_source_does_not_keep_the_run_from_ending(exeat, user):
    box = hydrating(exeat, {"command": ["sh", "-c", "touch ~/asked; sleep 1000"]}, timeout="1h")
    box.output("sh", "-c", "cat ~/token >/dev/null 2>&1 &")
    eventually(user.path("~/asked").exists, lambda: "the command")
    box.finish()


def test_hydration_needs_brokered_calls_and_a_file_to_itself(exeat):
    secret = {"from": FROM_ENV, "files": [{"path": "~/token", "hydrate": True}]}
    for policy, cause in [
            ({"secrets": {"A": secret}, "sandbox": {"broker_calls": False}}, "brokered calls"),
            ({"secrets": {"A": secret, "B": secret}}, "holds one secret")]:
        run = exeat("run", *exeat.policy(**policy), "--", "true", env=ENV)
        assert run.status == FAILURE and cause in run.stderr
