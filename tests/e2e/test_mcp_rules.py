"""Rules with `mcp`: the official SDK's client and server, then bodies that it never sends."""
import base64
import gzip
import json

import pytest

from checks import CANARY
from world import eventually, http2, mcp
from world.http_client import HttpClient
from world.proxy import Proxy, credentials, write_clients

JSON = [("Content-Type", "application/json")]
BODY_MAX = 4 << 20


def rule(*tools):
    return {"host": "mcp.test/mcp", "mcp": {"tools": list(tools or ["search_*", "read_file"])}}


def sandbox(exeat, *allow, **network):
    return exeat.sandbox(*exeat.policy(network={"allow": list(allow or [rule()]), **network}))


def message(tool, id=1, **arguments):
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call",
            "params": {"name": tool, "arguments": arguments}}


def call(tool, **arguments):
    return json.dumps(message(tool, **arguments)).encode()


def post(box, body, headers=JSON):
    return box.https("mcp.test").request("POST", "/mcp", headers, body)


def error_of(response):
    assert (response.status, response.header("Content-Type")) == (200, "application/json")
    return json.loads(response.body)["error"]["message"]


def test_the_official_client_and_server_work_through_a_tool_rule(world, exeat):
    server = mcp.McpServer(world, CANARY)
    flags = exeat.policy(network={"allow": [rule()]}, secrets={
        "TOKEN": {"from": {"env": "TOKEN"}, "hosts": ["mcp.test"], "inject": "bearer"}})
    box = exeat.sandbox(*flags, "--read", mcp.PREFIX, env={"TOKEN": CANARY})
    assert box.output(*server.client("search_code", "delete_file", "read_file")).splitlines() == [
        "search_code read_file delete_file",
        "search_code got 300000",
        "McpError: MCP error -32602: exeat: no rule allows the tool delete_file; "
        f"add it to mcp.tools at {flags[1]}:1",
        "read_file got 300000"]
    assert set(server.heard) == {"POST", "GET", "DELETE", "search_code", "read_file"}
    assert server.heard.count("POST") == len(box.log.all("request", method="POST", secret="TOKEN"))
    assert [(record["tool"], record["decision"]) for record in box.log.all("tool")] == [
        ("search_code", "allow"), ("delete_file", "deny"), ("read_file", "allow")]
    assert len(box.log.all("request", decision="deny")) == 1


def test_calls_are_judged_over_http2_and_leave_unchanged(world, exeat):
    streams = []

    def receive(server):
        streams.append(server.finished(server.accept()))
        server.respond(streams[0])

    def send(body):
        stream = client.open("POST", "/mcp", [("content-type", "application/json")], end=False)
        client.send_body(stream, body, end=True)
        return client.finished(stream)

    http2.start_origin(world, "mcp.test", receive)
    client = http2.Client(sandbox(exeat), "mcp.test")
    assert json.loads(send(call("delete_file", text="x" * 300_000)).body)["error"]["code"] == -32602
    trailed = client.open("POST", "/mcp", end=False)
    client.send_body(trailed, call("read_file"))
    client.send_head(trailed, [("mcp-name", "delete_file")], end=True)
    assert client.finished(trailed).status == 400
    world.assert_nothing_left_the_host()
    body = call("read_file", text="é" * 300_000)
    assert send(body).body == b"hello\n"
    assert streams[0].body == body


def test_a_batch_leaves_whole_or_not_at_all(world, exeat):
    origin = world.web("mcp.test")
    box = sandbox(exeat)
    allowed = [message("read_file", 12345678901234567890123), message("search_a", 'q"'),
               {"jsonrpc": "2.0", "method": "notifications/initialized"},
               {"jsonrpc": "2.0", "id": 7, "result": {}}]
    answers = json.loads(post(box, json.dumps([*allowed, message("drop", 3)]).encode()).body)
    assert [answer["id"] for answer in answers] == [12345678901234567890123, 'q"', 3]
    assert all("the tool drop" in answer["error"]["message"] for answer in answers)
    box.log.denial("refused-together", "tool", tool="read_file")
    notification = message("drop")
    del notification["id"]
    assert post(box, json.dumps(notification).encode()).status == 403
    world.assert_nothing_left_the_host()
    assert post(box, json.dumps(allowed).encode()).text == "hello\n"
    assert len(origin.requests) == 1
    assert [record["tool"] for record in box.log.all("tool", decision="allow")] == [
        "read_file", "search_a"]


def envelope(members):
    return b'{"jsonrpc":"2.0","id":1,' + members.encode() + b"}"


def with_params(params):
    return envelope('"method":"tools/call","params":' + params)


def test_escapes_are_read_as_the_server_reads_them(world, exeat, user):
    origin = world.web("mcp.test")
    policy = {"network": {"allow": [rule("read_file", "búsqueda \U0001f50e")]}}
    box = exeat.sandbox("-p", user.write("~/policy.yaml", json.dumps(policy, ensure_ascii=False)))
    assert "the tool drop" in error_of(post(box, envelope(
        r'"m\u0065thod":"tools\/c\u0061ll","p\u0061rams":{"n\u0061me":"dr\u006fp"}')))
    assert "the tool Read_file" in error_of(post(box, call("Read_file")))
    world.assert_nothing_left_the_host()
    bodies = [with_params(r'{"name":"read\u005ffile","arguments":{"name":1,"name":"\u0000"}}'),
              call("búsqueda \U0001f50e")]
    for body in bodies:
        assert post(box, body, [("Content-Type", "Application/JSON; charset=UTF-8")]).status == 200
    assert [request.body for request in origin.requests] == bodies


def test_a_body_that_servers_could_read_differently_is_refused(world, exeat):
    world.web("mcp.test")
    box = sandbox(exeat, rule("*_file"))
    good, drop = call("read_file"), '"params":{"name":"drop"}'
    for body in [
        with_params('{"name":"read_file","name":"drop"}'),
        with_params(r'{"n\u0061me":"drop","name":"read_file"}'),
        with_params('{"name":"read_file","Name":"drop"}'),
        with_params('{"name":"read_file","_name":"drop"}'),
        with_params(r'{"name\u0000x":"drop","name":"read_file"}'),
        with_params(r'{"name":"drop\u0000_file"}'),
        with_params(r'{"name":"drop\ud800_file"}'),
        with_params('{"name":["drop"]}'),
        with_params('["drop"]'),
        with_params("{}"),
        with_params('{"name":"read_file"},' + drop),
        with_params('{"name":"read_file"},"param\u017f":{"name":"drop"}'),
        envelope(f'"method":"ping","method":"tools/call",{drop}'),
        envelope(f'"method":"ping","METHOD":"tools/call",{drop}'),
        envelope(f'"method":["tools/call"],{drop}'),
        *(envelope(f'"method":"{method}",{drop}') for method in (
            "Tools/Call", "tools/call ", "tools.call", r"tools/call\u0000", "tool\u017f/call")),
        good + call("drop"), b"[[" + call("drop") + b"]]", b"[]", b"", good[:-1], b"/**/" + good,
        b"\xef\xbb\xbf" + good, good.decode().encode("utf-16-le"), gzip.compress(good),
        good.replace(b"read", b"\xc0\xa2"), b'{"method":"ping"}',
    ]:
        response = post(box, body)
        assert (response.status, "read this as MCP" in response.text) == (400, True), body
    box.log.denial("unreadable-body", status=400)
    world.assert_nothing_left_the_host()
    assert post(box, good).status == 200


def test_headers_cannot_tell_the_server_something_else(world, exeat):
    world.web("mcp.test")
    box = sandbox(exeat)

    def encoded(name):
        return f"=?base64?{base64.b64encode(name).decode()}?="

    for headers in [
        [("Content-Type", "application/json; charset=utf-7")],
        [("Content-Type", "application/x-www-form-urlencoded")],
        [*JSON, ("Content-Type", "application/json; charset=utf-16")],
        [("Content-Encoding", "br")], [("Content_Encoding", "deflate")],
        [("Mcp-Method", "tools/list")], [("Mcp_Name", "drop")], [("Mcp-Name", encoded(b"drop"))],
        [("Mcp-Name", "read_file"), ("mcp-name", "drop")],
    ]:
        assert post(box, call("read_file"), headers).status == 400, headers
    mirrors = [("Mcp-Method", "tools/call"), ("Mcp-Name", "drop")]
    assert post(box, envelope('"method":"ping"'), mirrors).status == 400
    for method, headers, body in [
        ("GET", mirrors, b""), ("GET", JSON, call("drop")), ("DELETE", JSON, call("drop")),
        ("GET", [("Connection", "Upgrade"), ("Upgrade", "websocket")], b""),
    ]:
        assert box.https("mcp.test").request(method, "/mcp", headers, body).status == 400
    assert box.https("mcp.test").request("PUT", "/mcp", JSON, call("read_file")).status == 403
    world.assert_nothing_left_the_host()
    for name in ("read_file", encoded(b"read_file")):
        assert post(box, call("read_file"), [mirrors[0], ("Mcp-Name", name)]).status == 200


def padded(size):
    return call("read_file").ljust(size)


def test_a_body_has_ceilings(world, exeat):
    origin = world.web("mcp.test")
    box = sandbox(exeat)

    def nested(depth):
        return with_params('{"name":"read_file","a":' + "[" * (depth - 2) + "]" * (depth - 2) + "}")

    def batch(count):
        return json.dumps([message("read_file")] * count).encode()

    assert post(box, padded(BODY_MAX + 1)).status == 413
    chunked = box.https("mcp.test")
    chunked.send(chunked.format("POST", "/mcp", [("Transfer-Encoding", "chunked")])
                 + b"%x\r\n%s\r\n" % (BODY_MAX + 1, padded(BODY_MAX + 1)))
    assert chunked.response().status == 413
    assert post(box, batch(101)).status == 413
    for body in (nested(257), call("search_" + "a" * 1018), call("read_file", id="1" * 1023)):
        assert post(box, body).status == 400
    box.log.denial("body-too-large", status=413)
    world.assert_nothing_left_the_host()
    bodies = [padded(BODY_MAX), batch(100), nested(256), call("search_" + "a" * 1017)]
    assert [post(box, body).status for body in bodies] == [200] * 4
    assert [request.body for request in origin.requests] == bodies


def test_bodies_that_never_end_hold_only_so_much(world, exeat):
    world.web("mcp.test")
    box = sandbox(exeat)
    holders = [box.http("mcp.test") for _ in range(16)]
    for holder in holders:
        holder.send(holder.format("POST", "/mcp", JSON, padded(BODY_MAX))[:-1])

    def status():
        return box.http("mcp.test").request("POST", "/mcp", JSON, call("drop")).status

    eventually(lambda: status() == 503, lambda: "the ceiling")
    box.log.find("limit", limit="read-bodies")
    for holder in holders:
        holder.socket.close()
    eventually(lambda: status() == 200, lambda: "room again")


def test_learning_takes_no_other_spelling_of_the_endpoint_for_a_new_one(world, exeat):
    origin = world.web("mcp.test")
    box = exeat.sandbox(*exeat.policy(network={"allow": [rule()]}), "--learn", "learned.yaml")
    for target in ("/mcp/", "/MCP", "//mcp", "/mcp;x"):
        response = box.https("mcp.test").request("POST", target, JSON, call("drop"))
        assert (response.status, "servers disagree" in response.text) == (403, True), target
    world.assert_nothing_left_the_host()
    assert box.https("mcp.test").request("POST", "/token", JSON, b"{}").status == 200
    assert len(origin.requests) == 1


def test_a_client_that_waits_for_leave_to_send_gets_it(world, exeat):
    world.web("mcp.test")
    client, body = sandbox(exeat).https("mcp.test"), call("read_file")
    client.send(client.format("POST", "/mcp", [("Expect", "100-continue")], body)[:-len(body)])
    assert client.socket.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.send(body)
    assert client.response().text == "hello\n"
    assert "the tool drop" in error_of(client.request("POST", "/mcp", JSON, call("drop")))
    assert client.request("POST", "/mcp", JSON, body).text == "hello\n"


def test_a_deny_rule_takes_tools_from_a_host_that_is_allowed_whole(world, exeat):
    world.web("mcp.test")
    box = sandbox(exeat, "mcp.test", deny=[rule("delete_*")])
    for path, tool in (("/mcp", "delete_file"), ("/MCP/", " Delete_File")):
        response = box.https("mcp.test").request("POST", path, JSON, call(tool))
        assert f"covers the tool {tool}" in error_of(response)
    assert box.https("mcp.test").request("PUT", "/mcp", JSON, call("delete_file")).status == 400
    world.assert_nothing_left_the_host()
    assert post(box, call("anything")).text == "hello\n"
    assert box.https("mcp.test").request("POST", "/other", (), b"not JSON").text == "hello\n"


def test_a_body_is_judged_by_the_rules_that_hold_when_it_ends(world, exeat, user):
    world.web("mcp.test")
    policy = user.write("~/policy.yaml", json.dumps({"network": {"allow": [rule()]}}))
    client = exeat.sandbox("--name", "box", "-p", policy).https("mcp.test")
    body = call("read_file")
    client.send(client.format("POST", "/mcp", [("Expect", "100-continue")], body)[:-1])
    assert b" 100 " in client.socket.recv(100)
    user.write(policy, json.dumps({"network": {"allow": [rule("other")]}}))
    exeat("reload", "box").succeeded()
    client.send(body[-1:])
    assert "the tool read_file" in error_of(client.response())
    world.assert_nothing_left_the_host()
    assert client.request("POST", "/mcp", JSON, call("other")).text == "hello\n"
    assert "does not hold, because 'mcp.test'" in exeat("allow", "box", "mcp.test").stderr


def test_each_client_of_a_proxy_has_its_own_tools(world, exeat, user):
    origin = world.web("mcp.test")
    proxy = Proxy(exeat, *write_clients(user, al={"network": {"allow": [rule("a")]}},
                                        bo={"network": {"allow": [rule("b")]}}))
    tunnelled = HttpClient(proxy.tunnel("mcp.test:80", "al"), "mcp.test")
    assert "the tool b" in error_of(tunnelled.request("POST", "/mcp", JSON, call("b")))
    for client in ("al", "bo"):
        proxy.http().request("POST", "http://mcp.test/mcp",
                             [("Host", "mcp.test"), *credentials(client)], call("b"))
    assert len(origin.requests) == 1
    assert [(record["client"], record["decision"]) for record in proxy.log.all("tool")] == [
        ("al", "deny"), ("al", "deny"), ("bo", "allow")]


def test_tools_are_named_in_every_view_of_the_log(world, exeat):
    world.web("mcp.test")
    box = sandbox(exeat)
    post(box, call("read_file"))
    post(box, call("a\u202e b"))
    box.finish()
    for form, allowed, denied in [("text", "tool=read_file", r"tool='a\xe2\x80\xae b'"),
                                  ("cef", "exeatTool=read_file", "|tool-denied|"),
                                  ("ocsf", '{"tool":"read_file"', r'{"tool":"a\u202e b"')]:
        shown = exeat("log", "--format", form, box.log.path).succeeded()
        assert allowed in shown and denied in shown and "\u202e" not in shown


@pytest.mark.parametrize("tool, status", [("search_code", 0), ("drop", 1)])
def test_explain_decides_a_call(exeat, tool, status):
    run = exeat("explain", *exeat.policy(network={"allow": [rule()]}), "--tool", tool,
                "https://mcp.test/mcp")
    assert run.status == status and ("(tool-not-allowed)" in run.stdout) == bool(status)
