"""Contenders take turns at the same work, and the table says how they did."""
import random
import statistics
import time
from dataclasses import dataclass
from typing import Callable, Iterable, NamedTuple, Optional, Sequence

from world import Guest
from world.process import Task

from ._origin import Origin

ROUNDS = 15
PROCESS_CPU_CLOCK = 2


@dataclass
class Contender:
    name: str
    guest: Guest  # where its clients run
    tasks: Sequence[Task]
    logged: Optional[Callable[[], int]] = None  # the size of its access log, if it can keep one
    address: Optional[str] = None  # HOST:PORT, where clients go instead of to the origin
    proxy: Optional[str] = None  # for clients that must ask for a tunnel
    token: str = "placeholder"


class Work(NamedTuple):
    unit: str
    least: int  # how many units make a step, in which a round's size is counted
    command: Callable[[Contender, int], list[str]]  # for that many units
    seconds: Callable[[str, int], float]  # from the client's output, which must show them all done
    round_seconds: float = 0.4


class Round(NamedTuple):
    rate: float
    own_cpu: float
    all_cpu: float


def medians(rows: Iterable[Sequence[float]]) -> list[float]:
    """Of each column."""
    return [statistics.median(column) for column in zip(*rows)]


def cpu_seconds(tasks: Sequence[Task]) -> float:
    return sum(time.clock_gettime(~task.pid << 3 | PROCESS_CPU_CLOCK) for task in tasks)


def _play(origin: Origin, work: Work, contender: Contender, units: int) -> Round:
    own, served = cpu_seconds(contender.tasks), cpu_seconds([origin.task])
    output = contender.guest.output("bash", "-c", '"$@" && times', "-",
                                    *work.command(contender, units))
    own, served = cpu_seconds(contender.tasks) - own, cpu_seconds([origin.task]) - served
    *said, _, children = output.splitlines()
    client = sum(60 * float(minutes) + float(seconds) for minutes, seconds in
                 (figure.rstrip("s").split("m") for figure in children.split()))
    return Round(units / work.seconds("\n".join(said), units), own / units,
                 (own + served + client) / units)


def _size_of_round(origin: Origin, work: Work, contender: Contender) -> int:
    """The trial rounds also warm it up."""
    units = work.least
    for _ in range(2):
        rate = _play(origin, work, contender, units).rate
        units = work.least * max(1, round(rate * work.round_seconds / work.least))
    return units


def hold(origin: Origin, work: Work, contenders: Sequence[Contender]) -> None:
    """Ratios are the first contender's speed over each other's, so more is better for it."""
    sizes = {each.name: _size_of_round(origin, work, each) for each in contenders}
    logged = {each.name: each.logged() for each in contenders if each.logged}
    rounds: dict[str, list[Round]] = {each.name: [] for each in contenders}
    for _ in range(ROUNDS):
        for each in random.sample(contenders, len(contenders)):
            rounds[each.name].append(_play(origin, work, each, sizes[each.name]))
    for each in contenders:
        assert not each.logged or each.logged() > logged[each.name], f"{each.name} logs nothing"
    _print(work.unit, rounds)


def _print(unit: str, rounds: dict[str, list[Round]]) -> None:
    """A machine's speed drifts, so a ratio is the median of those within each round."""
    first, ours = next(iter(rounds.items()))
    print(f"{'':22}{f'{unit} a second':^35}{f'CPU microseconds for one {unit}':^40}".rstrip())
    print(f"{f'{ROUNDS} rounds':22}{'median':>8}{'quartiles':>17}{f'{first} is':>10}"
          f"{'its own':>10}{'ratio':>7}{'with both ends':>16}{'ratio':>7}")
    for name, theirs in rounds.items():
        low, rate, high = statistics.quantiles(each.rate for each in theirs)
        median = Round(*medians(theirs))
        ratio = Round(*medians([their / our for their, our in zip(*pair)]
                               for pair in zip(theirs, ours)))
        print(f"{name:22}{rate:8.0f}{f'{low:.0f} - {high:.0f}':>17}{1 / ratio.rate:9.2f}x"
              f"{1e6 * median.own_cpu:10.1f}{ratio.own_cpu:7.2f}"
              f"{1e6 * median.all_cpu:16.1f}{ratio.all_cpu:7.2f}", flush=True)
