"""./dev bench [NAME...]"""
import importlib
import os
import pkgutil
import sys
from pathlib import Path

from world import World, enclose


def main(chosen: list[str]) -> None:
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])
             if not module.name.startswith("_")]
    if unknown := [name for name in chosen if name not in known]:
        sys.exit(f"no benchmark is called {unknown[0]}; there are: {', '.join(known)}")
    enclose()
    # With the public roots, as on a real host, because a sandbox's bundle is built from them.
    world = World(Path(os.environ["EXEAT"]), public_roots=True)
    print(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores")
    for name in chosen or known:
        benchmark = importlib.import_module(f"bench.{name}")
        print(f"\n{name}: {benchmark.__doc__}", flush=True)
        with world.scene(watch_wire=False):
            benchmark.measure(world)


main(sys.argv[1:])
