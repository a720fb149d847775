"""Building some of exeat's own sources with make, in a running sandbox against outside."""
from world import World
from world.files import CHECKOUT

from ._pairs import compare_places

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
    compare_places("make", places, MAKE, ROUNDS)
