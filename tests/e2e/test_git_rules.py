"""Rules with `git`: real git against git's own HTTP backend, then bodies that git never sends."""
import gzip
import json
import os

import pytest

from checks import CANARY, denial_lines
from world import eventually, http2
from world.git_server import basic, git, git_backend
from world.proxy import Proxy
from world.repositories import make_repository, snapshot

URL = "https://git.test/acme/tool.git"
SERVICE = "/acme/tool.git/git-receive-pack"
AGENT = {"repos": ["acme/*"], "push": ["refs/heads/agent/**"]}
ZERO, ONE = "0" * 40, "1" * 40
VERSIONS = ["HTTP/1.1", "HTTP/2"]


def rule(**keys):
    return {"host": "git.test", "git": {**AGENT, **keys}}


class Forge:
    """acme/tool and other/tool, each with the workspace's first commit as main."""

    def __init__(self, world, authorization=None, object_format="sha1"):
        self.root = world.server_directory("git")
        self.origin = world.web("git.test", handler=git_backend(self.root, authorization))
        self.tool = self.root / "acme/tool.git"
        world.user.env["GIT_DEFAULT_HASH"] = object_format
        work = make_repository(world.user)
        world.user.run("git", "bundle", "create", "-q", "../first", "main")
        for name in ("acme/tool.git", "other/tool.git"):
            git(self.root, "clone", "-q", "--bare", "-b", "main", str(work / "../first"), name)
        world.user.write("data", os.urandom(300_000))
        world.user.run("sh", "-ec", "git add data; git commit -qm second")
        self.first, self.second = world.user.run("git", "rev-parse", "@^", "@").split()

    @property
    def refs(self):
        listing = git(self.tool, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in listing.splitlines())

    @property
    def pushes(self):
        """Less the empty one with which git probes before a large one."""
        return [request for request in self.origin.requests
                if request.target.endswith("/git-receive-pack") and request.body != b"0000"]


@pytest.fixture
def forge(world):
    return Forge(world)


def sandbox(exeat, *allow, **network):
    return exeat.sandbox(*exeat.policy(network={"allow": list(allow or [rule()]), **network}))


def rejections(result):
    assert result.returncode == 1, result
    return [" ".join(line.split()[3:]) for line in result.stderr.splitlines()
            if line.startswith(" ! [remote rejected]")]


@pytest.mark.parametrize("post_buffer", ["1m", "65536"], ids=["sized", "chunked"])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_push_to_an_allowed_ref_succeeds_and_one_to_main_is_rejected(world, exeat, version,
                                                                       post_buffer):
    forge = Forge(world, basic("me", CANARY))
    flags = exeat.policy(network={"allow": [rule()]}, secrets={
        "TOKEN": {"from": {"env": "TOKEN"}, "hosts": ["git.test"], "inject": {"basic": "me"}}})
    box = exeat.sandbox(*flags, env={"TOKEN": CANARY})
    push = ["env", "GIT_TRACE_CURL=1", "GIT_TRACE_CURL_NO_DATA=1", "git", "-c",
            f"http.version={version}", "-c", f"http.postBuffer={post_buffer}", "push", URL]
    before = snapshot(forge.root)

    refused = box.run(*push, "main")
    assert rejections(refused) == ["main -> main (exeat: no rule allows a push to refs/heads/main; "
                                   f"add it to git.push at {flags[1]}:1)"]
    assert f"POST {SERVICE} {version}" in refused.stderr
    assert "RPC failed" not in refused.stderr and "hung up" not in refused.stderr
    assert forge.pushes == [] and snapshot(forge.root) == before
    denial = box.log.denial("ref-not-allowed", "ref", ref="refs/heads/main", action="update",
                            old=forge.first, new=forge.second, exe=box.log.find("request")["exe"])
    box.log.denial("ref-not-allowed", "request", id=denial["id"], path=SERVICE)

    box.output(*push, "main:agent/fix/1")
    assert forge.refs == {"refs/heads/main": forge.first, "refs/heads/agent/fix/1": forge.second}
    record = box.log.find("ref", decision="allow", ref="refs/heads/agent/fix/1", action="create",
                          old=ZERO, new=forge.second, path=SERVICE,
                          rule="git.test [git repos=acme/* push=refs/heads/agent/**]")
    box.log.find("request", id=record["id"], decision="allow", secret="TOKEN")
    assert len(denial_lines(box.finish())) == 1


def test_only_the_named_repositories_are_fetched_in_any_version_of_the_protocol(forge, exeat):
    git(forge.tool, "update-server-info")
    box = sandbox(exeat, {"host": "git.test", "git": {"repos": "acme/*"}})
    for number, setting in enumerate(["GIT_SMART_HTTP=0", "GIT_TEST_PROTOCOL_VERSION=0", "V=2"]):
        box.output("env", setting, "git", "clone", "-q", URL, f"/tmp/{number}")
        assert box.output("git", "-C", f"/tmp/{number}", "rev-parse", "@").strip() == forge.first
    assert any("/objects/pack/" in request.target for request in forge.origin.requests)
    assert forge.first in box.output("git", "ls-remote", "https://git.test/acme/tool")

    seen = len(forge.origin.requests)
    other = box.run("git", "clone", "https://git.test/other/tool.git", "/tmp/other")
    assert other.returncode == 128
    assert "no rule allows the repository other/tool; add it to git.repos" in other.stderr
    box.log.denial("repository-not-allowed", path="/other/tool.git/info/refs")
    assert box.https("git.test").request("PUT", "/acme/tool.git/refs/heads/main").status == 403
    assert len(forge.origin.requests) == seen
    assert "no rule allows a push to" in rejections(box.run("git", "push", URL, "@:refs/a/b"))[0]


def test_a_ref_is_deleted_only_if_that_is_allowed_too(forge, exeat):
    box = sandbox(exeat, rule(delete="refs/heads/agent/tmp-*"))
    box.output("git", "push", URL, "main:agent/keep", "main:agent/tmp-1")
    [line] = rejections(box.run("git", "push", URL, ":agent/keep"))
    assert "no rule allows deleting refs/heads/agent/keep; add it to git.delete" in line
    box.output("git", "push", URL, ":agent/tmp-1")
    assert set(forge.refs) == {"refs/heads/main", "refs/heads/agent/keep"}
    box.log.find("ref", decision="allow", action="delete", ref="refs/heads/agent/tmp-1", new=ZERO)


@pytest.mark.parametrize("atomic", ["--atomic", "--no-atomic"])
def test_one_refused_ref_stops_the_whole_push(forge, exeat, atomic):
    box = sandbox(exeat)
    lines = rejections(box.run("git", "push", atomic, URL, "main:agent/a", "main"))
    assert sorted(line.split(";")[0] for line in lines) == [
        "main -> agent/a (exeat: its whole request was refused: no rule allows a push to "
        "refs/heads/main", "main -> main (exeat: no rule allows a push to refs/heads/main"]
    assert forge.pushes == []
    box.log.denial("refused-together", "ref", ref="refs/heads/agent/a")


def test_a_report_on_many_refs_spans_packets(forge, exeat, user):
    user.start("git", "update-ref", "--stdin", stdin="".join(
        f"create refs/tags/v{number} @\n" for number in range(700)).encode()).succeeded()
    assert len(rejections(sandbox(exeat).run("git", "push", URL, "--tags"))) == 700


def test_push_options_must_be_listed(forge, exeat):
    git(forge.tool, "config", "receive.advertisePushOptions", "true")
    box = sandbox(exeat, rule(push_options=["ci.*"]))
    [line] = rejections(box.run("git", "push", "-o", "ci.skip", "-o", "merge_request.auto_merge",
                                URL, "main:agent/a"))
    assert "no rule allows the push option merge_request.auto_merge" in line
    assert forge.pushes == []
    box.log.denial("push-option-not-allowed", "request")
    box.output("git", "push", "-o", "ci.skip", URL, "main:agent/a")
    assert b"ci.skip" in forge.pushes[0].body


def test_a_signed_push_from_a_shallow_sha256_clone_is_judged(world, exeat, user):
    forge = Forge(world, object_format="sha256")
    git(forge.tool, "config", "receive.certNonceSeed", "seed")
    git(forge.tool, "config", "receive.certNonceSlop", "600")
    user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    user.run("git", "clone", "-q", "--depth=2", f"file://{user.workspace}", "shallow")
    push = ["git", "-C", "shallow", "-c", "gpg.format=ssh", "-c",
            f"user.signingKey={user.path('key')}", "push", "--signed", URL]
    box = sandbox(exeat)
    assert "a push to refs/heads/main" in rejections(box.run(*push, "main"))[0]
    box.output(*push, "main:agent/a")
    [request] = forge.pushes
    assert request.body[4:].startswith(b"shallow ") and b"push-cert-end" in request.body
    assert forge.refs["refs/heads/agent/a"] == forge.second and len(forge.second) == 64


def test_a_deny_rule_keeps_a_ref_on_a_host_that_is_allowed_whole(forge, exeat):
    box = sandbox(exeat, "git.test",
                  deny=[{"host": "git.test", "git": {"repos": "**", "push": "refs/heads/main"}}])
    for url in (URL, "https://git.test/other/tool"):
        [line] = rejections(box.run("git", "push", url, "main"))
        assert "covers a push to refs/heads/main" in line
    assert forge.pushes == []
    box.output("git", "push", URL, "main:anything")
    assert forge.refs["refs/heads/anything"] == forge.second


def test_a_ceiling_bounds_the_refs_of_a_plain_rule(forge, exeat):
    box = exeat.sandbox("-a", "git.test", *exeat.policy(ceiling=[rule()]))
    [line] = rejections(box.run("git", "push", URL, "main"))
    assert "a push to refs/heads/main is above the policy's ceiling" in line
    box.log.denial("above-ceiling", "ref", ref="refs/heads/main")
    box.output("git", "push", URL, "main:agent/a")
    assert len(forge.pushes) == 1


def test_learning_leaves_the_rule_in_force_and_notes_what_it_refused(forge, exeat, user):
    flags = exeat.policy(network={"allow": [rule()]})
    log = user.path("~/log.jsonl")
    exeat("run", *flags, "--audit", log, "--learn", "learned.yaml", "--", "sh", "-c",
          f"git push {URL} main main:agent/a; git ls-remote https://git.test/other/tool; :"
          ).succeeded()
    assert forge.pushes == []
    for text in (user.path("learned.yaml").read_text(), exeat("log", "--suggest", log).succeeded()):
        assert "allow:" not in text
        assert [line for line in text.splitlines() if line.startswith("#   ")] == [
            "#   GET git.test:443: no rule allows the repository other/tool; "
            f"add it to git.repos at {flags[1]}:1",
            "#   POST git.test:443: no rule allows a push to refs/heads/main; "
            f"add it to git.push at {flags[1]}:1"]


def test_a_proxy_judges_pushes_and_takes_new_refs_at_a_reload(forge, exeat, user):
    policy = user.write("~/policy.yaml", json.dumps({"network": {"allow": [rule()]}}))
    proxy = Proxy(exeat, "-p", policy)
    assert "(exeat: no rule allows a push" in proxy.sh(f"git push {URL} main").stderr
    proxy.log.denial("ref-not-allowed", "ref", ref="refs/heads/main")
    assert forge.pushes == []
    assert proxy.metrics()['exeat_denials_total{client="default"}'] == 1
    user.write(policy, json.dumps({"network": {"allow": [rule(push="refs/heads/*")]}}))
    assert "error" not in proxy.reload()
    proxy.sh(f"git push {URL} main").succeeded()
    assert forge.refs == {"refs/heads/main": forge.second}


def packets(*lines):
    return b"".join(b"0000" if line is None else b"%04x%s" % (len(line) + 4, line.encode())
                    for line in lines)


def command(ref, capabilities=None):
    return f"{ZERO} {ONE} refs/heads/{ref}" + (f"\0 {capabilities}" if capabilities else "")


def push_of(ref):
    return packets(command(ref, "report-status"), None) + b"PACK"


def post(box, body, headers=(), target=SERVICE):
    return box.https("git.test").request("POST", target, headers, body)


def test_only_a_list_that_every_server_reads_alike_leaves(world, exeat):
    origin = world.web("git.test")
    box = sandbox(exeat)
    ours, main = command("agent/a", "report-status"), command("main")
    opening = ["push-cert\0 report-status", "certificate version 0.1\n"]
    closing = ["-----BEGIN SSH SIGNATURE-----\n", "push-cert-end\n", None]
    for body in [
        packets(ours),
        packets(ours) + b"0001" + packets(main, None),
        packets(ours, "", main, None),
        packets(ours, None, None, main, None),
        packets(ours, command("agent/b", "push-options"), None),
        packets(f"{ours}\n{main}", None),
        packets(f"{command('agent/a')}\n{main}", None),
        packets(command("agent/../main"), None),
        packets(command("agent/a refs/heads/main"), None),
        packets(f"{ZERO} {ONE}{ONE[:24]} refs/heads/agent/a", None),
        packets(f"shallow {ONE} {main}", None),
        packets(*opening, f"pusher x\n\n{main}\n", "\n", *closing),
        packets(*opening, "\n", f"{ZERO} {ONE} refs/heads/agent/a", ".x\n", *closing),
        packets(*opening, "\n", closing[0], f"{main}\n", *closing),
        packets(*opening, "\n", *closing[:2], main, None),
        packets(command("agent/" + "a" * 1024), None),
        gzip.compress(push_of("agent/a")),
    ]:
        response = post(box, body)
        assert (response.status, "as a git push" in response.text) == (400, True), body
    for coding in ("br", "deflate", "gzip, gzip", "gzip"):
        assert post(box, push_of("agent/a"), [("Content-Encoding", coding)]).status == 400
    for target in (SERVICE + "?x", SERVICE + "/git-upload-pack", SERVICE + "%3F/git-upload-pack",
                   "/acme/x/../../other/tool.git/git-receive-pack"):
        assert post(box, push_of("agent/a"), target=target).status == 403
    assert post(box, packets(main, None)).status == 403, "it has asked for no report"
    assert post(box, push_of("main")).body.startswith(b"000eunpack ok\n")
    box.log.denial("unreadable-body", status=400)
    world.assert_nothing_left_the_host()
    assert post(box, push_of("agent/a")).text == "hello\n"
    assert origin.requests[0].body == push_of("agent/a")


def test_learning_takes_no_other_spelling_of_a_push_for_a_new_request(world, exeat, user):
    origin = world.web("git.test")
    box = exeat.sandbox(*exeat.policy(network={"allow": [rule()]}), "--learn", "learned.yaml")
    for target in (SERVICE + "?x", SERVICE + "/", SERVICE.upper(), SERVICE + ";x"):
        response = post(box, push_of("main"), target=target)
        assert (response.status, "servers disagree" in response.text) == (403, True), target
    world.assert_nothing_left_the_host()
    assert "allow:" not in exeat("log", "--suggest", box.log.path).succeeded()
    assert post(box, b"{}", target="/api/issues").status == 200 and len(origin.requests) == 1


def test_a_compressed_push_is_judged_and_leaves_as_it_came(world, exeat):
    origin = world.web("git.test")
    box = sandbox(exeat)
    coding = [("Content-Encoding", "gzip")]
    assert b"ng refs/heads/main exeat" in post(box, gzip.compress(push_of("main")), coding).body
    world.assert_nothing_left_the_host()
    body = gzip.compress(push_of("agent/a") + bytes(20 << 20) + os.urandom(200_000), 1)
    assert post(box, body, coding).text == "hello\n"
    assert origin.requests[0].body == body


def test_an_overriding_header_cannot_pass_a_push_under_a_rule_for_get(world, exeat):
    world.web("git.test")
    box = sandbox(exeat, rule(), "GET git.test")
    override = [("X-HTTP-Method-Override", "POST")]
    assert box.https("git.test").request("GET", SERVICE, override, push_of("main")).status == 403
    world.assert_nothing_left_the_host()
    assert box.https("git.test").request("GET", SERVICE, (), push_of("main")).status == 200


def test_the_list_has_ceilings(world, exeat):
    world.web("git.test")
    box = sandbox(exeat)
    commands = [command(f"agent/{number}") for number in range(4097)]
    shallows = packets(f"shallow {ONE}") * 85_000
    assert post(box, packets(*commands, None)).status == 413
    assert post(box, shallows).status == 413
    assert post(box, gzip.compress(shallows, 1), [("Content-Encoding", "gzip")]).status == 413
    long_path = f"/acme/{'a' * 1024}/git-receive-pack"
    assert post(box, push_of("agent/a"), target=long_path).status == 400
    box.log.find("limit", limit="read-body")
    world.assert_nothing_left_the_host()
    assert post(box, packets(*commands[1:], None)).status == 200


def test_options_count_for_the_memory_that_they_take_not_for_their_few_bytes(world, exeat):
    world.web("git.test")
    box = sandbox(exeat)
    client = http2.Client(box, "git.test")
    for _ in range(100):
        client.send_body(client.open("POST", SERVICE, end=False), packets(None, *["\n"] * 4096))
    box.log.find("limit", limit="read-bodies")
    world.assert_nothing_left_the_host()


def test_the_pack_streams_and_the_refs_are_logged_before_it(world, exeat):
    streams = []

    def receive(server):
        streams.append(server.accept())
        server.respond(server.finished(streams[0]))

    http2.start_origin(world, "git.test", receive)
    box = sandbox(exeat)
    client = http2.Client(box, "git.test")
    stream = client.open("POST", SERVICE, [("expect", "100-continue")], end=False)
    client.until(lambda: stream.interim == ["100"])
    for byte in push_of("agent/a"):
        client.send_body(stream, bytes([byte]))
        client.sync()
    eventually(lambda: streams and streams[0].body == push_of("agent/a"), lambda: "the commands")
    assert box.log.all("ref", decision="allow") and "expect" not in streams[0].head
    client.send_body(stream, bytes(5 << 20), end=True)
    assert client.finished(stream).status == 200
    assert streams[0].body == push_of("agent/a") + bytes(5 << 20)


@pytest.mark.parametrize("before, after, reason", [
    (rule(), rule(push=[]), "ref-not-allowed"),
    ({"host": "git.test", "inspect": True}, rule(), "rules-changed"),
], ids=["narrowed", "unread"])
def test_a_reload_cuts_a_push_that_it_does_not_know_to_be_allowed(world, exeat, user, before,
                                                                  after, reason):
    origin = world.web("git.test")
    policy = user.write("~/policy.yaml", json.dumps({"network": {"allow": [before]}}))
    box = exeat.sandbox("--name", "box", "-p", policy)
    client = box.https("git.test")
    client.send(client.format("POST", SERVICE, (), push_of("agent/a") + b"rest")[:-4])
    eventually(lambda: origin.requests, lambda: "the push to begin")
    exeat("reload", "box").succeeded()
    assert box.log.all(decision="deny") == []
    user.write(policy, json.dumps({"network": {"allow": [after]}}))
    exeat("reload", "box").succeeded()
    assert client.response().status == 403
    box.log.denial(reason)
    assert not origin.requests[0].complete


def test_a_push_is_metered_under_the_tightest_of_its_refs_rules(world, exeat):
    world.web("git.test")
    box = sandbox(exeat, rule(push="refs/heads/small") | {"upload": 1000}, rule())
    both = packets(command("agent/a", "report-status"), command("small"), None) + b"PACK"
    assert b"allows 1000 bytes" in post(box, both + bytes(2000)).body
    world.assert_nothing_left_the_host()
    assert post(box, push_of("agent/a") + bytes(2000)).text == "hello\n"


def test_explain_decides_fetches_and_refs(exeat):
    flags = exeat.policy(network={"allow": [rule()]})
    for question, url, status, words in [
        (["--fetch"], URL + "/", 0, "[git repos=acme/* push=refs/heads/agent/**]"),
        (["--fetch"], "git.test/other/tool", 1, "(repository-not-allowed)"),
        (["--push", "refs/heads/agent/a"], URL, 0, f"allowed: POST https://git.test{SERVICE}"),
        (["--push", "refs/heads/main"], URL, 1, "a push to refs/heads/main (ref-not-allowed)"),
        (["--delete", "refs/heads/agent/a"], URL, 1, "add it to git.delete"),
        (["POST"], "git.test" + SERVICE, 0, "read, and each ref is judged"),
        (["--push", "main"], URL, 2, "not the full name of a ref"),
        (["--fetch", "--tool", "x"], URL, 2, "one question at a time"),
    ]:
        run = exeat("explain", *flags, *question, url)
        assert run.status == status and words in run.stdout + run.stderr, run
