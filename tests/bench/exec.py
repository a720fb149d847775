"""What `exeat exec` and its route add to the bare command `true`."""
import json
import statistics

from world import World
from world.guest import PYTHON

ROUNDS = 300

TIMER = """
import json, os, random, socket, sys, time
exeat, path, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
def spawn(*argv):
    return os.waitpid(os.posix_spawnp(argv[0], argv, os.environ), 0)[1] == 0
def post(body=b'{"argv":["true"]}'):
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(path)
        sock.sendall(b"POST /v1/exec HTTP/1.1\\r\\nHost: x\\r\\nContent-Length: %d\\r\\n\\r\\n%s"
                     % (len(body), body))
        return b'"status":0' in sock.recv(4096)
ways = {"bare": lambda: spawn("true"), "POST /v1/exec": post,
        "exeat exec": lambda: spawn(exeat, "exec", "box", "true")}
times = {name: [] for name in ways}
for _ in range(rounds):
    for name in random.sample(list(ways), len(ways)):
        start = time.perf_counter()
        if not ways[name]():
            sys.exit(f"{name} failed")
        times[name].append(1000 * (time.perf_counter() - start))
json.dump(times, sys.stdout)
"""


def measure(world: World) -> None:
    world.exeat.sandbox("--name", "box")
    path = json.loads(world.exeat("ps", "--json").succeeded())["socket"]
    times = json.loads(world.user.run(PYTHON, "-c", TIMER, world.program, path, str(ROUNDS)))
    bare = statistics.median(times["bare"])
    print(f"{f'{ROUNDS} runs each':16}{'median':>10}{'added':>10}")
    for name, taken in times.items():
        median = statistics.median(taken)
        print(f"{name:16}{median:7.2f} ms{median - bare:7.2f} ms")
