"""Time from start to exit of `true`, as an ordinary user."""
import json
import statistics

from world import World
from world.guest import PYTHON

from ._origin import NAME
from ._sandboxes import bubblewrap, has_sandbox_runtime, pasta, sandbox_runtime

ROUNDS, SLOW_ROUNDS, WARM_UP_ROUNDS = 200, 10, 2

# It runs as the user, so that changing identity is not part of what is timed. The order is
# shuffled because the kernel tears a namespace down while the next command is already running.
# It adopts what a launcher leaves behind, so that their CPU time counts too.
TIMER = """
import contextlib, ctypes, json, os, random, resource, signal, sys, time
commands, turns, warm_up = map(json.loads, sys.argv[1:])
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
def cpu():
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
def launch(name):
    used, start = cpu(), time.perf_counter()
    child = os.posix_spawnp(commands[name][0], [*commands[name], "true"], os.environ,
                            setsigdef=[signal.SIGPIPE])
    if os.waitpid(child, 0)[1] != 0:
        sys.exit(f"{name} failed")
    return 1000 * (time.perf_counter() - start), 1000 * (cpu() - used)
for name in warm_up * list(commands):
    launch(name)
samples = {name: [] for name in commands}
for name in random.sample(turns, len(turns)):
    samples[name].append(launch(name))
json.dump(samples, sys.stdout)
"""


def compare(world: World, commands: dict[str, list[str]], turns: list[str]) -> None:
    """Each turn names a command. Ratios are to the first."""
    arguments = [commands, turns, WARM_UP_ROUNDS]
    timer = world.user.start(PYTHON, "-c", TIMER, *map(json.dumps, arguments),
                             env={"TOKEN": "benchmark-token"})
    timer.ends(within=600)
    samples = json.loads(timer.succeeded())
    baseline = statistics.median(time for time, _ in samples[turns[0]])
    print(f"{'milliseconds':24}{'runs':>5}{'median':>9}{'quartiles':>18}{'ratio':>8}{'CPU':>9}")
    for name, taken in samples.items():
        times, used = zip(*taken)
        low, median, high = statistics.quantiles(times)
        print(f"{name:24}{len(times):5}{median:9.2f}{f'{low:.2f} - {high:.2f}':>18}"
              f"{median / baseline:8.2f}{statistics.median(used):9.2f}")


def measure(world: World) -> None:
    exeat = str(world.program)
    quick = {
        "bwrap --unshare-all": bubblewrap(world),
        "exeat": [exeat, "run", "--allow", NAME, "--"],
        "exeat with a secret": [exeat, "run", "--secret", f"TOKEN@{NAME}", "--"],
    }
    slow = {"pasta": pasta()}
    if has_sandbox_runtime():
        slow["sandbox-runtime"] = sandbox_runtime(world)
        slow["the same with a secret"] = sandbox_runtime(world, secret=True)
    compare(world, quick | slow, ROUNDS * list(quick) + SLOW_ROUNDS * list(slow))
