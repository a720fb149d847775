"""Building some of exeat's own sources with make, inside against outside, the launch included."""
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


def measure(world: World) -> None:
    user = world.user
    for source in CHECKOUT.glob("lib/base/*.[ch]"):
        user.write(source.relative_to(CHECKOUT), source.read_bytes())
    user.write("Makefile", MAKEFILE)
    make = ["make", "--silent", "--always-make", "--jobs=2"]
    commands = {"outside": make, "inside": [str(world.program), "run", "--", *make]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    user.run(*make)
    for _ in range(ROUNDS):
        for name in random.sample(list(commands), len(commands)):
            start = time.perf_counter()
            user.run(*commands[name])
            times[name].append(time.perf_counter() - start)
    print(f"{f'{ROUNDS} builds each':16}{'median':>9}{'quartiles':>18}{'ratio':>8}")
    for name, taken in times.items():
        low, median, high = statistics.quantiles(taken)
        print(f"{name:16}{median:7.3f} s{f'{low:.3f} - {high:.3f}':>18}"
              f"{median / statistics.median(times['outside']):8.3f}")
