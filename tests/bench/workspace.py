"""Time from start to exit of `true`, by what the workspace holds."""
import json
import statistics

from world import World
from world.guest import PYTHON
from world.repositories import make_repository

from .launch import ROUNDS, TIMER, WARM_UP_ROUNDS


def measure(world: World) -> None:
    user = world.user
    large = make_repository(user, "~/large")
    user.run("sh", "-c", "for d in $(seq 1000); do mkdir $d; seq -f $d/%g 20; done | xargs touch",
             cwd=large)
    small = make_repository(user, "~/small", ".envrc", ".vscode/tasks.json")
    flags = {
        "empty": ["--workspace", str(user.workspace)],
        "a repository": ["--workspace", str(small)],
        "the same, --ephemeral": ["--workspace", str(small), "--ephemeral"],
        "20,000 files": ["--workspace", str(large)],
    }
    commands = {name: [str(world.program), "run", *given, "--", "true"]
                for name, given in flags.items()}
    timer = user.start(PYTHON, "-c", TIMER, json.dumps(commands), str(WARM_UP_ROUNDS + ROUNDS))
    timer.ends(within=600)
    for name, times in json.loads(timer.succeeded()).items():
        print(f"{name:24}{statistics.median(times[WARM_UP_ROUNDS:]):7.2f} ms")
