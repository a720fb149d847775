"""A decision among 100,000 rules against one among 10, and the time to load them."""
import os
import random
import subprocess
from pathlib import Path
from typing import Callable, NamedTuple

from world import World

from ._contest import medians

FEW, MANY, QUESTIONS, ROUNDS = 10, 100_000, 20_000, 5


class Shape(NamedTuple):
    rule: Callable[[int], str]
    allowed: Callable[[int], str]  # a question that this rule alone allows


def site(number: int) -> str:
    return f"host{number:07}.zone{number % 100:02}.test"


SHAPES = {
    "names": Shape(site, lambda n: f"{site(n)} /"),
    "wildcards": Shape(lambda n: f"'*.{site(n)}'", lambda n: f"www.{site(n)} /"),
    "methods and paths": Shape(lambda n: f"'GET {site(n)}/v1/**'", lambda n: f"{site(n)} /v1/x"),
    "the same, long form": Shape(
        lambda n: f"host: {site(n)}\n      ports: [443]\n      methods: [GET]\n"
                  "      paths: [/v1/**]",
        lambda n: f"{site(n)} /v1/x"),
    "paths of one host": Shape(lambda n: f"'GET api.test/repos/{n:07}/**'",
                               lambda n: f"api.test /repos/{n:07}/issues"),
}


def measure(world: World) -> None:
    decider = Path(os.environ["EXEAT"]).parent / "tests/decider"

    def write_questions(shape: Shape, among: range) -> Path:
        """Half are for rules that the policy lacks."""
        numbers = [random.choice(among) + turn % 2 * MANY for turn in range(QUESTIONS)]
        return world.user.write(f"questions-{among}", "".join(f"{shape.allowed(number)}\n"
                                                              for number in numbers))

    def write_policy(shape: Shape, count: int) -> Path:
        rules = "".join(f"    - {shape.rule(number)}\n" for number in range(count))
        return world.user.write(f"policy-{count}.yaml", f"network:\n  allow:\n{rules}")

    def run(policy: Path, questions: Path) -> list[float]:
        *figures, allowed = subprocess.run([decider, policy, questions], check=True, text=True,
                                           stdout=subprocess.PIPE).stdout.split()
        assert int(allowed) == QUESTIONS // 2
        return list(map(float, figures))

    print(f"{'':22}{'CPU nanoseconds for a decision':^48}{f'seconds to load {MANY}':>24}")
    print(f"{f'{ROUNDS} rounds':22}{f'{FEW} rules':>10}{f'{MANY}, {FEW} in use':>19}{'ratio':>7}"
          f"{'all in use':>12}{'ratio':>7}{'elapsed':>11}{'CPU':>6}")
    for name, shape in SHAPES.items():
        small, large = write_policy(shape, FEW), write_policy(shape, MANY)
        cases = [(small, write_questions(shape, range(FEW))),
                 (large, write_questions(shape, range(0, MANY, MANY // FEW))),
                 (large, write_questions(shape, range(MANY)))]
        rounds = [[run(*case) for case in cases] for _ in range(ROUNDS)]
        (_, _, few), (_, _, some), (elapsed, used, every) = map(medians, zip(*rounds))
        print(f"{name:22}{1e9 * few:10.0f}{1e9 * some:19.0f}{some / few:7.2f}"
              f"{1e9 * every:12.0f}{every / few:7.2f}{elapsed:11.2f}{used:6.2f}", flush=True)
