"""200 sandboxes of one user, started together, each with a secret of its own."""
import os
import time

from world import AuditLog, World
from world.process import Task

from .gauges import Gauges
from .trial import Trial

WORKLOAD = """
ask() { curl -sSf -H "Authorization: Bearer $TOKEN" "https://api.test/$0"; }
ask && echo waiting && ! read -r line && ask && ! curl -s http://no.test/
"""


def secret_of(number: object) -> str:
    return f"secret-of-sandbox-{number}-5f1c9e77d2b04a68"


def run(world: World, trial: Trial) -> None:
    count = trial.size(12, 200)
    origin, stranger = world.web("api.test"), world.web("no.test")
    others = {task.pid for task in Task(os.getpid()).descendants()}
    barrier, release = os.pipe()
    began = time.monotonic()
    runs = [world.exeat.start("run", "-q", "--secret", "TOKEN@api.test", "--", "sh", "-c", WORKLOAD,
                              str(number), env={"TOKEN": secret_of(number)}, stdin=barrier)
            for number in range(count)]
    os.close(barrier)
    with open(release, "wb"):
        for each in runs:
            each.await_output("waiting")
        elapsed = time.monotonic() - began
        tasks = [task for task in Task(os.getpid()).descendants() if task.pid not in others]
        own = [task for task in tasks if task.name.startswith("exeat")]
        assert len(own) == 3 * count
        assert len(world.exeat("ps").succeeded().splitlines()) == 1 + count
        kibibytes = Gauges(own).kibibytes() / count
    assert [each.succeeded() for each in runs] == ["hello\nwaiting\nhello\n"] * count
    assert [task.pid for task in tasks if not task.ends()] == []
    assert sorted((request.target, request.header("Authorization")) for request in origin.requests
                  ) == sorted(2 * [(f"/{number}", f"Bearer {secret_of(number)}")
                                   for number in range(count)])
    assert stranger.connections == []
    state = world.user.path("~/.local/state/exeat")
    assert list(state.glob("run/*.sock")) == []
    logs = list(state.rglob("*.jsonl"))
    assert [len(AuditLog(log).all("request", decision="allow")) for log in logs] == [2] * count
    print(f"all had had an answer after {elapsed:.1f} s; {kibibytes / 1024:.1f} MiB each")
    trial.assert_memory(kibibytes, 5 << 10, "a sandbox")
