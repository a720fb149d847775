"""How long a reset takes, by its route and by `exeat reset`, beside a new launch."""
import json
import statistics

from world import World
from world.guest import PYTHON
from world.images import write_image

ROUNDS = 30

# Before each reset, a job leaves files and a process behind.
TIMER = """
import json, os, random, socket, sys, time
exeat, sockets, rounds = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
def spawn(*argv):
    return os.waitpid(os.posix_spawn(exeat, [exeat, *argv], os.environ), 0)[1] == 0
def post(box, route, **members):
    body = json.dumps(members).encode()
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(sockets[box])
        sock.sendall(b"POST /v1/%s HTTP/1.1\\r\\nHost: x\\r\\nContent-Length: %d\\r\\n\\r\\n%s"
                     % (route, len(body), body))
        return sock.recv(4096)
def job(box, files):
    script = (f"test ! -e 1 && for n in {' '.join(map(str, range(files)))}; do echo >$n; "
              "echo >/tmp/$n; done && { busybox sleep 600 & }")
    if b'"status":0' not in post(box, b"exec", argv=["sh", "-c", script]):
        sys.exit("the job failed, or found the last one's files")
def route(box):
    return b" 200 " in post(box, b"reset")
ways = {"POST /v1/reset": ("box", 10, route),
        "exeat reset": ("box", 10, lambda box: spawn("reset", box)),
        "POST, 1,000 files": ("box", 500, route),
        "POST, on an image": ("image", 10, route),
        "run --ephemeral": (None, 0, lambda _: spawn("run", "--ephemeral", "true"))}
times = {name: [] for name in ways}
for _ in range(rounds):
    for name in random.sample(list(ways), len(ways)):
        box, files, way = ways[name]
        if box:
            job(box, files)
        start = time.perf_counter()
        if not way(box):
            sys.exit(f"{name} failed")
        times[name].append(1000 * (time.perf_counter() - start))
        # The old files are removed meanwhile, which is not to be charged to the next way.
        time.sleep(0.005 + files / 20000)
json.dump(times, sys.stdout)
"""


def measure(world: World) -> None:
    boxes: dict[str, list[str]] = {"box": [], "image": ["--image", str(write_image(world.user))]}
    for name, flags in boxes.items():
        world.exeat("run", "--detach", "--name", name, "--ephemeral", *flags, "busybox", "sleep",
                    "1d").succeeded()
        world.user.cleanup.callback(world.user.run, world.program, "stop", name)
    running = map(json.loads, world.exeat("ps", "--json").succeeded().splitlines())
    sockets = json.dumps({box["name"]: box["socket"] for box in running})
    times = json.loads(world.user.run(PYTHON, "-c", TIMER, world.program, sockets, str(ROUNDS)))
    launch = statistics.median(times["run --ephemeral"])
    print(f"{f'{ROUNDS} runs each':20}{'median':>10}{'90th':>10}{'of a run':>10}")
    for name, taken in times.items():
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=10)[-1]
        print(f"{name:20}{median:7.2f} ms{slow:7.2f} ms{median / launch:10.2f}")
