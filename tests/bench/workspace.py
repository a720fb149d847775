"""Time from start to exit of `true`, by what the workspace holds."""
from world import World
from world.repositories import make_repository

from .launch import ROUNDS, compare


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
    commands = {name: [str(world.program), "run", *given, "--"] for name, given in flags.items()}
    compare(world, commands, ROUNDS * list(commands))
