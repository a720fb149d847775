"""The same work in a running sandbox and outside, in turns."""
import random
import statistics
import time
from typing import Mapping, Sequence

from world.guest import Guest


def compare_places(name: str, places: Mapping[str, Guest], command: Sequence[str], rounds: int,
                   before: Sequence[str] = ("true",)) -> None:
    """`before` is run ahead of each turn, and is not timed."""
    times: dict[str, list[float]] = {place: [] for place in places}
    for _ in range(rounds + 1):
        for place in random.sample(list(places), len(places)):
            places[place].output(*before)
            start = time.perf_counter()
            places[place].output(*command)
            times[place].append(time.perf_counter() - start)
    outside, inside = times["outside"][1:], times["inside"][1:]
    # Pair by pair, because a shared machine's speed drifts by more than the difference.
    low, median, high = statistics.quantiles(a / b for a, b in zip(inside, outside))
    print(f"{name:26} outside {statistics.median(outside):7.3f} s, inside "
          f"{statistics.median(inside):7.3f} s, ratio {median:5.3f} ({low:.3f} - {high:.3f}), "
          f"{rounds} rounds")
