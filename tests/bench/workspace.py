"""Time from start to exit of `true`, by what the workspace holds."""
from world import World
from world.many import add_many
from world.repositories import make_repository

from .launch import ROUNDS, compare


def measure(world: World) -> None:
    user = world.user
    small = make_repository(user, "~/small", ".envrc", ".vscode/tasks.json")
    places = {name: make_repository(user, f"~/{number}") for number, name in enumerate([
        "an untracked .env", "300 submodules", "300 worktrees within", "300 worktrees elsewhere",
        "30,000 files"])}
    user.write(places["an untracked .env"] / ".env", "API_KEY=benchmark\n")
    add_many(user, "submodules", 300, str(places["300 submodules"]))
    add_many(user, "worktrees", 300, str(places["300 worktrees within"]))
    add_many(user, "worktrees", 300, str(places["300 worktrees elsewhere"]), "../trees")
    user.run("sh", "-c", "for d in $(seq 1500); do mkdir $d; seq -f $d/%g 20; done | xargs touch",
             cwd=places["30,000 files"])
    flags = {
        "empty": ["--workspace", str(user.workspace)],
        "a repository": ["--workspace", str(small)],
        "the same, --ephemeral": ["--workspace", str(small), "--ephemeral"],
        **{name: ["--workspace", str(place)] for name, place in places.items()},
    }
    commands = {name: [str(world.program), "run", "--quiet", *given, "--"]
                for name, given in flags.items()}
    compare(world, commands, ROUNDS // 2 * list(commands))
