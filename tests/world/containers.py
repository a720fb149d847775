"""Network namespaces and containers that something other than exeat has made."""
import itertools
import json
import os
import shutil
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from .audit import AuditLog
from .exeat import Exeat
from .guest import Guest
from .network import SYSTEM_PATH
from .process import Argument, Process
from .user import User
from .waiting import eventually

_serial = itertools.count(1)


def tool(name: str) -> str:
    """An ordinary user's PATH has no sbin."""
    return shutil.which(name, path=SYSTEM_PATH) or name


def _unique_name() -> str:
    """Workers share /run, and runs share the machine's cgroups."""
    return f"exeat-test-{os.urandom(4).hex()}"


def rootless(user: User, *under: str) -> Guest:
    """Root of a user namespace, with every capability over a network and mounts of its own."""
    def start(command: list[str], stdin: int) -> Process:
        return user.start("unshare", "--map-root-user", "--net", "--mount", *under, *command,
                          stdin=stdin, env={"PATH": SYSTEM_PATH})

    return Guest(start, user.cleanup)


class NamedNamespace:
    """As `ip netns` keeps them, for real root."""

    def __init__(self, root: User) -> None:
        self._root = root
        self.name = _unique_name()
        self.path = Path("/run/netns", self.name)
        root.run(tool("ip"), "netns", "add", self.name)
        root.cleanup.callback(lambda: self.path.exists() and self.delete())

    def delete(self) -> str:
        return self._root.run(tool("ip"), "netns", "delete", self.name)

    def guest(self) -> Guest:
        def start(command: list[str], stdin: int) -> Process:
            return self._root.start("nsenter", f"--net={self.path}", *command, stdin=stdin,
                                    env={"PATH": SYSTEM_PATH})

        return Guest(start, self._root.cleanup)


class Attachment:
    """A running `exeat attach FLAGS`, once it has written its variables."""

    def __init__(self, exeat: Exeat, *flags: Argument, handout: Optional[Path] = None,
                 **options: Any) -> None:
        number = next(_serial)
        self.env_file = exeat.user.mkdir(handout or f"~/handout-{number}") / "env"
        log = exeat.user.mkdir("~/logs") / f"attach-{number}.jsonl"
        self.process = exeat.start("attach", "--audit", log, "--env-file", self.env_file, *flags,
                                   **options)
        self.log = AuditLog(log, lambda: self.process.ends(0))
        eventually(lambda: self.env_file.exists() or self.process.ends(0),
                   lambda: f"the variables from {self.process!r}")
        assert self.env_file.exists(), repr(self.process)
        self.variables = self.env_file.read_text().splitlines()
        self.env = dict(line.split("=", 1) for line in self.variables)


class Bundle:
    """An OCI bundle with the host's programs, but none of its configuration or trust."""

    def __init__(self, user: User, *runtime: str) -> None:
        self._user = user
        self.name = _unique_name()
        self.directory = user.mkdir(f"~/{self.name}")
        self._runtime = [tool(runtime[0]), "--root", str(self.directory / "state"), *runtime[1:]]
        self.rootfs = user.mkdir(self.directory / "rootfs")
        for top in filter(Path.is_symlink, Path("/").iterdir()):
            user.symlink(self.rootfs / top.name, os.readlink(top))

    def call(self, *args: Argument) -> Process:
        return self._user.start(*self._runtime, *args, cwd=self.directory)

    def configure(self, argv: Sequence[str], variables: Sequence[str] = (),
                  shared: Sequence[Path] = (), network: Optional[Path] = None) -> None:
        """Its root has CAP_NET_ADMIN. Without `network` it gets a new, empty one."""
        granted = ["CAP_NET_ADMIN", "CAP_NET_RAW"]
        namespaces: list[Mapping[str, str]] = [{"type": kind} for kind in ("pid", "ipc", "mount")]
        namespaces.append({"type": "network", **({"path": str(network)} if network else {})})
        linux: dict[str, object] = {"namespaces": namespaces}
        if self._user.uid != 0:
            namespaces.append({"type": "user"})
            linux["uidMappings"] = [{"containerID": 0, "hostID": self._user.uid, "size": 1}]
            linux["gidMappings"] = [{"containerID": 0, "hostID": self._user.gid, "size": 1}]
        self._user.write(self.directory / "config.json", json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {
                "args": list(argv), "cwd": "/", "user": {"uid": 0, "gid": 0},
                "env": [f"PATH={SYSTEM_PATH}", *variables],
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted)},
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs",
                 "options": ["mode=755"]},
                *({"destination": str(path), "type": "bind", "source": str(path),
                   "options": ["rbind", "ro"]} for path in (Path("/usr"), *shared))],
            "linux": linux}))

    def start(self, *flags: str) -> Process:
        self._user.cleanup.callback(lambda: self.call("delete", "--force", self.name).finished())
        return self.call("run", *flags, self.name)

    def start_detached(self) -> int:
        """Returns the number of its first process."""
        self.start("--detach", "--pid-file", "pid").succeeded()
        return int((self.directory / "pid").read_text())
