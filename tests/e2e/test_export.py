"""The log in the forms that a SIEM reads: OCSF, CEF, and its own JSON by a schema."""
import datetime
import json
import re
from pathlib import Path

import jsonschema
import pytest

import ocsf_schema
from checks import CANARY, assert_echoes, assert_refused, assert_unresolvable, bearer, with_secret
from world.sample_log import RUN, SANDBOX, chained

# Read now, because the world may hide the checkout.
TOP = Path(__file__).parents[2]
SCHEMA = json.loads((TOP / "docs/audit-record.schema.json").read_text())
RECORD_C = (TOP / "lib/audit/record.c").read_text()
EVENTS = re.findall(r'\[EVENT_\w+\] = "(\w+)"', RECORD_C)
FIELDS = dict(re.findall(r'\[FIELD_\w+\] = \{ "(\w+)", FIELD_IS_(\w+) \}', RECORD_C))

HOSTILE = 'a|b\\ act=allow\nCEF:0|x\r"}\x1b[2J\u202e\x00\u00e9 \\'


def exported(exeat, path, form, *flags):
    return exeat("log", "--format", form, *flags, path).succeeded().split("\n")[:-1]


def ocsf_of(exeat, path, *flags):
    events = [json.loads(line) for line in exported(exeat, path, "ocsf", *flags)]
    for event in events:
        ocsf_schema.validate(event)
    return events


def parse_cef(line):
    *header, extension = line.split("|", 7)
    assert header[:3] == ["CEF:0", "exeat", "exeat"] and int(header[6]) in range(11)
    _, *parts = re.split(r"(?:^| )([A-Za-z0-9]+)=", extension)
    assert len(set(parts[::2])) == len(parts[::2]), "a key is repeated"
    pairs = {"signature": header[4]}
    for key, value in zip(parts[::2], parts[1::2]):
        assert re.fullmatch(r"(?:[^\\=]|\\[\\=nr])*", value), value
        pairs[key] = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), value)
    return {pairs.get(f"{key}Label", key): value for key, value in pairs.items()}


def cef_of(exeat, path, *flags):
    return [parse_cef(line) for line in exported(exeat, path, "cef", *flags)]


def write_log(user, records):
    return user.write("~/sample.jsonl", b"".join(chained(records)))


@pytest.fixture
def log(world, exeat, user):
    """Of a real run that did something of most kinds."""
    world.web("api.test")
    world.tcp("db.test", 5432)
    data = user.write("~/data/set.csv", "1\n")
    box = with_secret(exeat, "-a", "db.test:5432", "--name", "nightly", "--label", "team=red",
                      "--deny", "DELETE api.test",
                      *exeat.policy(files={"brokered": [f"{data.parent}/**"]}))
    box.https("api.test").request("POST", "/items", bearer(box.env["TOKEN"]), b"data")
    box.https("api.test").request("DELETE", "/items")
    box.https("api.test").request("PROPFIND", "/")
    assert_echoes(box, "db.test", 5432)
    assert_refused(box, "db.test", 22)
    assert_unresolvable(box, "no.test")
    box.run("bash", "-c", "echo > /dev/udp/198.51.100.9/123")
    box.log.find("packet")
    box.output("cat", data)
    box.finish()
    return box.log


def test_a_real_log_has_the_right_ocsf_class_and_attributes_for_each_record(exeat, user, log):
    events = ocsf_of(exeat, log.path)
    records = log.all()

    def event_for(kind, **fields):
        return events[log.find(kind, **fields)["seq"] - 1]

    assert [event["metadata"]["sequence"] for event in events] == [each["seq"] for each in records]
    for event, record in zip(events, records):
        moment = datetime.datetime.fromisoformat(record["time"].replace("Z", "+00:00"))
        assert divmod(event["time"], 1000) == (int(moment.timestamp()), moment.microsecond // 1000)
        assert (event["actor"]["app_uid"], event["actor"]["app_name"],
                event["actor"]["user"]["name"], event["device"]["hostname"],
                event["metadata"]["labels"], event["policy"]["uid"]) == (
            record["sandbox"], "nightly", user.env["USER"], records[0]["machine"], ["team=red"],
            records[0]["policy_hash"])
    post = event_for("request", method="POST")
    assert (post["type_uid"], post["action_id"], post["unmapped"]["secret"]) == (400206, 1, "TOKEN")
    assert post["http_request"] == {"http_method": "POST",
                                    "url": {"hostname": "api.test", "path": "/items"}}
    assert post["actor"]["process"]["file"]["path"] == log.find("request", method="POST")["exe"]
    response = event_for("response", id=log.find("request", method="POST")["id"])
    assert response["metadata"]["correlation_uid"] == post["metadata"]["correlation_uid"]
    assert (response["http_response"], response["traffic"]["bytes_out"]) == ({"code": 200}, 4)
    denied = event_for("request", method="DELETE")
    assert (denied["type_uid"], denied["action_id"], denied["status_code"]) == (
        400202, 2, "deny-rule")
    assert event_for("request", method="PROPFIND")["activity_name"] == "PROPFIND"
    assert event_for("connect", port=5432)["dst_endpoint"] == {
        "hostname": "db.test", "port": 5432, "ip": log.find("connect", port=5432)["address"]}
    assert event_for("packet")["dst_endpoint"]["ip"] == "198.51.100.9"
    assert event_for("dns", host="no.test")["query"]["hostname"] == "no.test"
    assert event_for("open")["file"]["name"] == "set.csv"
    assert event_for("exit")["exit_code"] == 0
    assert "bash -c 'echo > /dev/udp/198.51.100.9/123'" in [
        event["process"].get("cmd_line") for event in events if event["class_uid"] == 1007]
    assert [event_for(*found[:1], **found[1])["type_uid"] for found in [
        ("start", {}), ("exit", {}), ("exec", {}), ("open", {}), ("connect", {"port": 5432}),
        ("close", {}), ("connect", {"port": 22}), ("dns", {"host": "no.test"}),
    ]] == [100701, 100702, 100701, 100114, 400101, 400102, 400105, 400301]
    assert CANARY not in json.dumps(events)


def test_a_real_log_as_cef_and_by_its_own_schema(exeat, user, log):
    validator = jsonschema.Draft202012Validator(SCHEMA)
    validator.check_schema(SCHEMA)
    events = cef_of(exeat, log.path)
    assert len(events) == len(log.all())
    for event, record in zip(events, log.all()):
        validator.validate(record)
        assert [event[key] for key in ("seq", "sandbox", "name", "suser", "labels")] == [
            str(record["seq"]), record["sandbox"], "nightly", user.env["USER"], '{"team":"red"}']
    denied = events[log.find("request", method="DELETE")["seq"] - 1]
    assert [denied[key] for key in ("signature", "act", "dhost", "dpt", "request", "reason")] == [
        "request-denied", "deny", "api.test", "443", "/items", "deny-rule"]
    assert events[log.find("response", bytes_out=4)["seq"] - 1]["in"] == "4"
    assert not validator.is_valid({**log.find("exit"), "status": "0"})


def test_the_schema_has_every_event_and_field_that_exeat_can_write():
    properties = dict(SCHEMA["properties"])
    assert sorted(properties["event"]["enum"]) == sorted(EVENTS)
    for name in [*SCHEMA["required"], "run_hash", "sig"]:
        del properties[name]
    kinds = {"string": "TEXT", "integer": "NUMBER", "array": "JSON", "object": "JSON"}
    assert {name: kinds[rule["type"]] for name, rule in properties.items()} == FIELDS


def test_every_event_is_valid_with_no_field_or_all_of_them_and_none_is_lost(exeat, user):
    full = {name: 7000 + number if kind == "NUMBER" else f"<{name}>"
            for number, (name, kind) in enumerate(FIELDS.items()) if kind != "JSON"}
    full.update(args=["<args>"], labels={"key": "<labels>"}, decision="deny")
    path = write_log(user, [{"event": event, "sandbox": f"s{number}{len(fields)}", **fields}
                            for number, event in enumerate(EVENTS) for fields in ({}, full)])
    events = ocsf_of(exeat, path)
    assert {event["class_uid"] for event in events} == set(ocsf_schema.CLASSES)
    for event in events[1::2] + cef_of(exeat, path)[1::2]:
        text = json.dumps({**event, "message": "", "finding_info": ""})
        assert [name for name, value in full.items() if name != "decision"
                and str(value if FIELDS[name] != "JSON" else f"<{name}>") not in text] == []


def test_runs_that_share_a_file_keep_their_own_names(exeat, user):
    denial = {"event": "dns", "decision": "deny", "host": "no.test"}
    path = write_log(user, [
        {"event": "start", **RUN}, {"event": "start", **RUN, "sandbox": "b", "name": "other"},
        denial, {"event": "exit"}, {**denial, "sandbox": "b"}, {**denial, "sandbox": "c"}])
    expected = [(SANDBOX, "sample"), ("b", "other"), ("c", None)]
    assert [(event["actor"]["app_uid"], event["actor"].get("app_name"))
            for event in ocsf_of(exeat, path, "--denied")] == expected
    assert [(event["sandbox"], event.get("name"))
            for event in cef_of(exeat, path, "--denied")] == expected


def test_a_workloads_text_stays_one_value(exeat, user):
    path = write_log(user, [
        {"event": "start", **RUN, "labels": {"k": HOSTILE}},
        {"event": "open", "decision": "deny", "path": HOSTILE, "action": HOSTILE},
        {"event": "connect", "address": "2001:db8::1"}])
    _, event, _ = ocsf_of(exeat, path)
    assert event["file"]["path"] == event["unmapped"]["action"] == HOSTILE
    assert event["metadata"]["labels"] == [f"k={HOSTILE}"]
    _, event, ipv6 = cef_of(exeat, path)
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\xe2\x80\xae")
    assert (event["act"], event["filePath"]) == ("deny", shown.replace("\x00", r"\x00"))
    assert json.loads(event["labels"]) == {"k": HOSTILE}
    assert ipv6["Destination IPv6 Address"] == "2001:db8::1" and "dst" not in ipv6
    for form in ("ocsf", "cef"):
        assert all(line.isprintable() for line in exported(exeat, path, form))


def test_the_oldest_run_is_forgotten_past_the_ceiling(exeat, user):
    starts = [{"event": "start", "sandbox": f"s{n}", "name": "known"} for n in range(1025)]
    path = write_log(user, starts + [{"event": "exit", "sandbox": name} for name in ("s0", "s1")])
    assert [event.get("name") for event in cef_of(exeat, path)[-2:]] == [None, "known"]


@pytest.mark.parametrize("damage", [{"time": "now\n"}, {"sandbox": "a b"}, {"seq": "2"}])
def test_a_line_that_is_not_a_record_is_an_error(exeat, user, damage):
    path = write_log(user, [{"event": "start"}, {"event": "exit", **damage}])
    result = exeat("log", "--format", "ocsf", path)
    assert result.status == 2 and "line 2: it is not an audit record" in result.stderr
