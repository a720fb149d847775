"""What a trapped call costs, in microseconds, inside against outside."""
import random
import socket
import statistics
from typing import Sequence

from world import Guest, World
from world.guest import PYTHON
from world.workloads import WITHOUT_LANDLOCK, compile_program

ROUNDS = 15
LOOPBACK_PORT = 7000

# Hangs up on every caller, and says when it is listening.
SERVER = f"""
import os, select, socket
local = socket.socket(socket.AF_UNIX)
local.bind(os.environ["HOME"] + "/bench.sock")
local.listen(128)
servers = [local, socket.create_server(("127.0.0.1", {LOOPBACK_PORT}))]
if os.fork():
    os._exit(0)
os.closerange(0, 3)
while True:
    select.select(servers, [], [])[0][0].accept()[0].close()
"""


def measure(world: World) -> None:
    user, exeat = world.user, world.exeat
    timer = compile_program(user, "call_timer")
    plain, brokered = str(user.write("plain", "x")), str(user.write("~/data/file", "x"))
    world.tcp("db.test", 5432, lambda peer: peer.socket.shutdown(socket.SHUT_WR))

    def sandbox(*flags: str, under: Sequence[str] = ()) -> Guest:
        return exeat.sandbox("--allow", "db.test:5432", *flags, under=under)

    places = {
        "outside": world.unconfined(),
        "untrapped": sandbox(*exeat.policy(sandbox={"broker_calls": False})),
        "default": sandbox(),
        "no Landlock": sandbox(under=WITHOUT_LANDLOCK),
        "files.brokered": sandbox(*exeat.policy(files={"brokered": ["~/data/**"]})),
    }
    for place in "outside", "default", "no Landlock":
        places[place].output(PYTHON, "-c", SERVER)
    # The first place in each is the baseline. An untrapped connect still meets the redirect.
    cases = {
        "connect to an allowed host": (["tcp", "db.test", "5432"],
                                       ["untrapped", "default", "no Landlock"]),
        "connect on loopback": (["tcp", "127.0.0.1", str(LOOPBACK_PORT)],
                                ["outside", "default", "no Landlock"]),
        "connect to a unix socket": (["unix", f"{user.home}/bench.sock"],
                                     ["outside", "default", "no Landlock"]),
        "open of an ordinary file": (["open", plain], ["outside", "default", "files.brokered"]),
        "open of a brokered file": (["open", brokered], ["outside", "files.brokered"]),
    }
    print(f"{f'{ROUNDS} interleaved rounds':28}{'where':16}{'median':>8}{'added':>8}")
    for case, (arguments, names) in cases.items():
        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(ROUNDS):
            for name in random.sample(names, len(names)):
                times[name].append(float(places[name].output(timer, *arguments)))
        baseline = statistics.median(times[names[0]])
        for name in names:
            median = statistics.median(times[name])
            print(f"{case if name == names[0] else '':28}{name:16}{median:8.1f}"
                  f"{median - baseline:8.1f}", flush=True)
