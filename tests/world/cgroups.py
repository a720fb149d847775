"""Cgroups that a test makes beneath its own, and hands to a user as an administrator would."""
import os
import secrets
from pathlib import Path

CONTROLLERS = ("memory", "cpu", "pids")
ROOT = Path("/sys/fs/cgroup")


def own_cgroups() -> dict[str, Path]:
    """This process's directory for each controller, in whichever version has that controller."""
    paths = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        paths.update({name: ROOT / names / path[1:] for name in names.split(",")})
    return {name: paths.get(name) or paths[""] for name in CONTROLLERS}


def _remove_tree(top: Path) -> None:
    for directory, _, _ in os.walk(top, topdown=False):
        os.rmdir(directory)


class Delegation:
    """Raises OSError where that cannot be done. With no uid, the cgroups stay root's."""

    def __init__(self, uid: int = 0) -> None:
        name = f"test-{secrets.token_hex(4)}"
        own = own_cgroups()
        self.unified = (own["memory"] / "cgroup.controllers").exists()
        if self.unified:
            # It is refused unless we are in the root, which alone may hold processes as well.
            (own["memory"] / "cgroup.subtree_control").write_text("+memory +cpu +pids")
        self.directories = {path / name for path in own.values()}
        for directory in self.directories:
            directory.mkdir()
            for path in (directory, *directory.glob("cgroup.*"), *directory.glob("tasks")):
                os.chown(path, uid, -1)

    @property
    def via(self) -> list[str]:
        """A command that joins them and executes its arguments."""
        joins = "".join(f"echo 0 >{path}/cgroup.procs && " for path in self.directories)
        return ["sh", "-c", joins + 'exec "$@"', "-"]

    def children(self) -> list[Path]:
        return sorted(path for top in self.directories for path in top.iterdir() if path.is_dir())

    def setting(self, file: str) -> str:
        """That of the only run that is under way."""
        run = "exeat-" + "?" * 16
        [found] = [path for top in self.directories for path in top.glob(f"{run}/{file}")]
        return found.read_text().strip()

    def is_empty(self) -> bool:
        return not any(procs.read_text() for top in self.directories
                       for procs in top.rglob("cgroup.procs"))

    def remove(self) -> None:
        for directory in self.directories:
            _remove_tree(directory)
