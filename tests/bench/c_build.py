"""Building some of exeat's own sources with make, in a running sandbox against outside."""
import random
import statistics
import time

from world import World
from world.files import CHECKOUT

ROUNDS = 30
MAKEFILE = """
CFLAGS = -O2 -D_GNU_SOURCE -I.
all.a: $(patsubst %.c,%.o,$(wildcard lib/base/*.c))
\tar rc $@ $^
"""
MAKE = ["make", "--silent", "--always-make", "--jobs=2"]


def measure(world: World) -> None:
    user = world.user
    for source in CHECKOUT.glob("lib/base/**/*.[ch]"):
        user.write(source.relative_to(CHECKOUT), source.read_bytes())
    user.write("Makefile", MAKEFILE)
    places = {"outside": world.unconfined(), "inside": world.exeat.sandbox()}
    times: dict[str, list[float]] = {name: [] for name in places}
    user.run(*MAKE)
    for _ in range(ROUNDS):
        for name in random.sample(list(places), len(places)):
            start = time.perf_counter()
            places[name].output(*MAKE)
            times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        print(f"{name:8}{statistics.median(taken):7.3f} s, the median of {ROUNDS}")
    # Pair by pair, because a shared machine's speed drifts by more than the difference.
    low, median, high = statistics.quantiles(
        inside / outside for inside, outside in zip(times["inside"], times["outside"]))
    print(f"ratio   {median:7.3f}, with quartiles {low:.3f} - {high:.3f}")
