"""Building some of exeat's own sources with make, inside against outside, the launch included."""
import os
import random
import statistics
import time

from world import World
from world.files import CHECKOUT

ROUNDS = 15
MAKEFILE = """
CFLAGS = -O2 -D_GNU_SOURCE -I.
all.a: $(patsubst %.c,%.o,$(wildcard lib/base/*.c))
\tar rc $@ $^
"""


def childrens_cpu_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(world: World) -> None:
    user = world.user
    for source in CHECKOUT.glob("lib/base/*.[ch]"):
        user.write(source.relative_to(CHECKOUT), source.read_bytes())
    user.write("Makefile", MAKEFILE)
    make = ["make", "--silent", "--always-make", "--jobs=2"]
    commands = {"outside": make, "inside": [str(world.program), "run", "--", *make]}
    # On a busy machine the CPU time, which includes exeat's own, is the steadier of the two.
    clocks = {"elapsed": time.perf_counter, "CPU": childrens_cpu_time}
    times: dict[tuple[str, str], list[float]] = {(c, n): [] for c in clocks for n in commands}
    user.run(*make)
    for _ in range(ROUNDS):
        for name in random.sample(list(commands), len(commands)):
            starts = {clock: read() for clock, read in clocks.items()}
            user.run(*commands[name])
            for clock, read in clocks.items():
                times[clock, name].append(read() - starts[clock])
    print(f"{f'{ROUNDS} builds each':16}{'median':>9}{'quartiles':>18}{'ratio':>8}")
    for (clock, name), taken in times.items():
        low, median, high = statistics.quantiles(taken)
        print(f"{clock:8}{name:8}{median:7.3f} s{f'{low:.3f} - {high:.3f}':>18}"
              f"{median / statistics.median(times[clock, 'outside']):8.3f}")
