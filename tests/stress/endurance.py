"""A million requests through one sandbox, whose memory and descriptors must stay flat."""
from world import Sandbox, World, eventually
from world.nginx import start_nginx

from .clients import h2load
from .gauges import Gauges, host_is_quiet, tally
from .trial import Trial

SECRET = "secret-5f1c9e77d2b04a68a3e1"
LENT = '-H "Authorization: Bearer $TOKEN" https://api.test/'
# Twentieths of each round, the class of the answers, and h2load's arguments.
MIX = [(7, "2xx", f"--h1 -c 16 {LENT}"), (8, "2xx", f"-c 4 -m 8 {LENT}"),
       (4, "2xx", "--h1 -c 16 http://ok.test/"), (1, "4xx", "-c 2 -m 8 https://ok.test/denied")]
# The heap's top, which the gate keeps for the next burst.
SLACK_KIBIBYTES = 1024


def serve_a_round(box: Sandbox, requests: int) -> None:
    for share, kind, arguments in MIX:
        count = requests * share // 20
        assert h2load(box, count, arguments) == {kind: count}


def run(world: World, trial: Trial) -> None:
    rounds, requests = trial.size(4, 50), trial.size(1000, 20_000)
    # nginx closes a connection after 1,000 requests, so those to it come and go too.
    lent = f'if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}'
    for name, check in (("api.test", lent), ("ok.test", "")):
        start_nginx(world, name, f"access_log off; keepalive_timeout 300ms; {check} return 200 ok;")
    box = world.exeat.sandbox("-q", "--secret", "TOKEN@api.test", "-a", "GET ok.test/",
                              env={"TOKEN": SECRET})
    gauges = Gauges(box.tasks().values())
    serve_a_round(box, requests)
    eventually(host_is_quiet, lambda: "nginx to close its connections")
    descriptors, memory = gauges.descriptors(), [gauges.kibibytes()]
    for _ in range(rounds - 1):
        serve_a_round(box, requests)
        memory.append(gauges.kibibytes())
    gauges.await_descriptors(descriptors)
    total, half = rounds * requests, rounds // 2
    print(f"KiB after {requests:,} requests {memory[0]:,}, after half {memory[half - 1]:,}, after "
          f"{total:,} {memory[-1]:,}; descriptors at rest {descriptors}, then "
          f"{gauges.descriptors()}; {gauges.cpu_seconds() / total * 1e6:.0f} µs of CPU each")
    trial.assert_memory(memory[-1], max(memory[:half]) + SLACK_KIBIBYTES, "the last round")
    box.finish()
    recorded = tally(box.log, "event", "decision")
    assert (recorded["request", "allow"], recorded["request", "deny"], recorded["response", None]
            ) == (total * 19 // 20, total // 20, total * 19 // 20)
