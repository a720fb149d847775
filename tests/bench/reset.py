"""How long a reset takes, by its route and by `exeat reset`, beside a new launch."""
import json
import statistics

from world import World
from world.guest import PYTHON

ROUNDS = 30

# Before each reset, a job leaves files and a process behind.
TIMER = """
import json, os, random, socket, sys, time
exeat, path, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
def spawn(*argv):
    return os.waitpid(os.posix_spawn(exeat, [exeat, *argv], os.environ), 0)[1] == 0
def post(route, **members):
    body = json.dumps(members).encode()
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(path)
        sock.sendall(b"POST /v1/%s HTTP/1.1\\r\\nHost: x\\r\\nContent-Length: %d\\r\\n\\r\\n%s"
                     % (route, len(body), body))
        return sock.recv(4096)
def job(files):
    script = (f"test ! -e 1 && for n in $(seq {files}); do echo >$n; echo >/tmp/$n; done "
              "&& { sleep 600 & }")
    if b'"status":0' not in post(b"exec", argv=["sh", "-c", script]):
        sys.exit("the job failed, or found the last one's files")
def reset():
    return b" 200 " in post(b"reset")
ways = {"POST /v1/reset": (10, reset), "exeat reset": (10, lambda: spawn("reset", "box")),
        "POST, 1,000 files": (500, reset),
        "run --ephemeral": (0, lambda: spawn("run", "--ephemeral", "true"))}
times = {name: [] for name in ways}
for _ in range(rounds):
    for name in random.sample(list(ways), len(ways)):
        files, way = ways[name]
        if files:
            job(files)
        start = time.perf_counter()
        if not way():
            sys.exit(f"{name} failed")
        times[name].append(1000 * (time.perf_counter() - start))
        # The old files are removed meanwhile, which is not to be charged to the next way.
        time.sleep(0.005 + files / 20000)
json.dump(times, sys.stdout)
"""


def measure(world: World) -> None:
    world.exeat("run", "--detach", "--name", "box", "--ephemeral", "sleep", "infinity").succeeded()
    try:
        path = json.loads(world.exeat("ps", "--json").succeeded())["socket"]
        times = json.loads(world.user.run(PYTHON, "-c", TIMER, world.program, path, str(ROUNDS)))
    finally:
        world.exeat("stop", "box")
    launch = statistics.median(times["run --ephemeral"])
    print(f"{f'{ROUNDS} runs each':20}{'median':>10}{'90th':>10}{'of a run':>10}")
    for name, taken in times.items():
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=10)[-1]
        print(f"{name:20}{median:7.2f} ms{slow:7.2f} ms{median / launch:10.2f}")
