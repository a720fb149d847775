"""[SEED=N] ./dev stress [NAME...]"""
import os
import sys
import time
import traceback
from pathlib import Path

from world import World, enclose

from . import SCENARIOS, scenario
from .trial import Trial


def survives(world: World, name: str, seed: int) -> bool:
    print(f"\n{name}: {scenario(name).__doc__}", flush=True)
    began = time.monotonic()
    try:
        with world.scene(watch_wire=False):
            scenario(name).run(world, Trial(world, full=True, seed=seed))
    except Exception:
        traceback.print_exc()
        return False
    print(f"passed in {time.monotonic() - began:.0f} s", flush=True)
    return True


def main(chosen: list[str]) -> None:
    if unknown := [name for name in chosen if name not in SCENARIOS]:
        sys.exit(f"no scenario is called {unknown[0]}; there are: {', '.join(SCENARIOS)}")
    seed = os.environ.get("SEED", "1")
    if not seed.isdecimal():
        sys.exit(f"SEED is '{seed}'; give a whole number")
    enclose()
    world = World(Path(os.environ["EXEAT"]))
    print(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores, SEED={seed}")
    if failed := [name for name in chosen or SCENARIOS if not survives(world, name, int(seed))]:
        sys.exit(f"\nfailed: SEED={seed} ./dev stress {' '.join(failed)}")


main(sys.argv[1:])
