"""Whatever dies, fills up or floods, what left the sandbox is in the log."""
import signal
from contextlib import suppress

import pytest

from checks import FAILURE, verdict_on
from world import eventually, linux
from world.guest import PYTHON
from world.workloads import look_up_names

REQUESTS_IN_PARALLEL = """
import http.client, threading
def ask(thread):
    connection = http.client.HTTPConnection("ok.test")
    for number in range(5000):
        connection.request("GET", f"/{thread}/{number}")
        connection.getresponse().read()
for thread in range(4):
    threading.Thread(target=ask, args=[thread]).start()
"""


def assert_all_recorded(origin, log):
    eventually(lambda: all(peer.finished.is_set() for peer in origin.connections), lambda: "close")
    seen = {request.target for request in origin.requests}
    assert seen and seen <= {record["path"] for record in log.all("request", decision="allow")}


@pytest.mark.parametrize("victim", ["broker", "gate", "init"])
def test_after_a_kill_every_request_that_arrived_has_a_record(world, exeat, victim):
    origin = world.web("ok.test")
    box = exeat.sandbox("-a", "ok.test")
    task = box.tasks()[victim]
    box.output("sh", "-c", f'{PYTHON} -c "$0" >/dev/null 2>&1 &', REQUESTS_IN_PARALLEL)
    eventually(lambda: len(origin.requests) > 50, lambda: "requests")
    task.signal(signal.SIGKILL)
    assert box.await_status() != 0
    assert_all_recorded(origin, box.log)
    verdict = verdict_on(exeat, box.log.path)
    assert verdict.startswith("intact") and ("killed" in verdict) == (victim == "broker")


def test_a_full_disk_stops_egress_and_says_so(world, exeat, user):
    origin = world.web("ok.test")
    disk = user.mkdir("~/logs")
    linux.mount("tmpfs", disk, "tmpfs", options="size=32k,mode=1777")
    user.cleanup.callback(linux.unmount, disk)
    box = exeat.sandbox("-a", "ok.test")
    client = box.http("ok.test")
    with suppress(ConnectionError):
        for number in range(1000):
            client.get(f"/{number}")
    assert box.await_status() == FAILURE and "No space left" in box.process.stderr
    assert_all_recorded(origin, box.log)
    assert verdict_on(exeat, box.log.path).startswith("intact")


@pytest.mark.parametrize("bound", [{"limits": {"log": "128k"}}, {"audit": {"keep": "512k"}}])
def test_a_flood_of_distinct_denials_is_counted_and_displaces_nothing(world, exeat, bound):
    world.web("ok.test")
    box = exeat.sandbox("-q", "-a", "GET ok.test", *exeat.policy(**bound))
    assert box.http("ok.test").get("/before").status == 200
    box.output(PYTHON, "-c", look_up_names(2000))
    assert box.http("ok.test").request("POST", "/denied").status == 403
    assert box.http("ok.test").get("/after").status == 200
    box.finish()
    assert [record["path"] for record in box.log.all("request")] == ["/before", "/denied", "/after"]
    assert sum(each.get("count", 1) for each in box.log.all("dns", decision="deny")) == 2000
    assert [path.stat().st_size < 24 << 10 for path in box.log.path.parent.iterdir()] == [True]
    assert verdict_on(exeat, box.log.path) == "intact"


@pytest.mark.parametrize("harm", ["removed", "truncated", "truncated and filled by another"])
def test_nothing_more_leaves_once_the_log_is_gone(world, exeat, harm):
    origin = world.web("ok.test")
    box = exeat.sandbox("-a", "ok.test")
    client = box.http("ok.test")
    assert client.get("/before").status == 200
    box.log.find("response")
    if harm == "removed":
        box.log.path.unlink()
    else:
        box.log.path.write_text("")
    if "filled" in harm:
        exeat("run", "--audit", box.log.path, "sh", "-c",
              "for n in $(seq 50); do /bin/true; done").succeeded()
    with suppress(ConnectionError):
        client.get("/after")
    assert box.await_status() == FAILURE
    assert f"{harm.split()[0]} during the run" in box.process.stderr
    assert [request.target for request in origin.requests] == ["/before"]


def test_follow_ends_when_its_run_is_killed_and_not_while_another_goes_on(exeat):
    box = exeat.sandbox()
    other = exeat.start("run", "--audit", box.log.path, "sh", "-c", "echo ready; exec sleep 600")
    other.await_output("ready")
    follower = exeat.start("log", "-f", "--format", "json", box.log.path)
    other.signal(signal.SIGKILL)
    assert other.status != 0
    for word in ("first", "second", "third"):
        box.run("/bin/true", word)
        follower.await_output(word)
    box.process.signal(signal.SIGKILL)
    assert box.await_status() != 0
    assert follower.succeeded() == box.log.text and "was killed" in follower.stderr
