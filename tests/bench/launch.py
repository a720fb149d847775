"""Time from start to exit of `true`, as an ordinary user."""
import json
import statistics

from world import World
from world.guest import PYTHON

ROUNDS, WARM_UP_ROUNDS = 200, 5

# It runs as the user, so that changing identity is not part of what is timed. The order is
# shuffled because the kernel tears a namespace down while the next command is already running.
TIMER = """
import json, os, random, sys, time
commands, rounds = json.loads(sys.argv[1]), int(sys.argv[2])
times = {name: [] for name in commands}
for _ in range(rounds):
    for name in random.sample(list(commands), len(commands)):
        start = time.perf_counter()
        status = os.waitpid(os.posix_spawnp(commands[name][0], commands[name], os.environ), 0)[1]
        times[name].append(1000 * (time.perf_counter() - start))
        if status != 0:
            sys.exit(f"{name} failed")
json.dump(times, sys.stdout)
"""


def measure(world: World) -> None:
    exeat, workspace = str(world.program), str(world.user.workspace)
    commands = {
        "bwrap --unshare-all": [
            "bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/", "/",
            "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", workspace, workspace,
            "true"],
        "exeat": [exeat, "run", "--allow", "ok.test", "--", "true"],
        "exeat with a secret": [exeat, "run", "--secret", "TOKEN@api.test", "--", "true"],
    }
    timer = world.user.start(PYTHON, "-c", TIMER, json.dumps(commands),
                             str(WARM_UP_ROUNDS + ROUNDS), env={"TOKEN": "benchmark-token"})
    timer.ends(within=600)
    quartiles = {name: statistics.quantiles(times[WARM_UP_ROUNDS:])
                 for name, times in json.loads(timer.succeeded()).items()}
    baseline = quartiles["bwrap --unshare-all"][1]
    print(f"{f'{ROUNDS} runs each':22}{'median':>10}{'quartiles':>16}{'ratio':>8}")
    for name, (low, median, high) in quartiles.items():
        print(f"{name:22}{median:7.2f} ms{f'{low:.2f} - {high:.2f}':>16}{median / baseline:8.2f}")
