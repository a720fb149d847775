"""How hard a scenario pushes, and its source of chance."""
import random
import resource

from world import World


class Trial:
    """A short trial is part of the test suite, so it asserts counts and sizes but no time."""

    def __init__(self, world: World, full: bool, seed: int = 1) -> None:
        self.full = full
        self.random = random.Random(seed)
        self._sanitized = world.sanitized
        self.files_max = hold_many_files(world)

    def size(self, short: int, full: int) -> int:
        return full if self.full else short

    def assert_memory(self, kibibytes: float, most: float, what: str) -> None:
        if self._sanitized:
            print(f"NOT TESTED: the memory of {what}, which the sanitizer's would drown")
        else:
            assert kibibytes <= most, f"{what}: {kibibytes:.1f} KiB, which is over {most:.1f}"


def hold_many_files(world: World) -> int:
    """Raise `ulimit -n` to its hard limit for this scene, and return that."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    world.user.cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
    return before[1]
