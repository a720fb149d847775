"""Someone with an account on the host: a home, a workspace and a clean environment."""
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Mapping, Optional, Sequence, Union

from .files import HOMES
from .process import Argument, Input, Process

Environment = Optional[Mapping[str, str]]


class User:
    def __init__(self, name: str, uid: int, gid: int, cleanup: ExitStack) -> None:
        self.uid, self.gid = uid, gid
        self.cleanup = cleanup
        self.home = HOMES / name
        self.workspace = self.home / "project"
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home),
                    "USER": name, "LANG": "C.UTF-8"}
        self.mkdir(self.workspace)
        cleanup.callback(shutil.rmtree, self.home)

    def path(self, path: Argument) -> Path:
        """Paths are relative to the workspace, or start with ~/."""
        text = str(path)
        return self.home / text[2:] if text.startswith("~/") else self.workspace / text

    def _own(self, path: Path) -> Path:
        os.chown(path, self.uid, self.gid, follow_symlinks=False)
        return path

    def mkdir(self, path: Argument) -> Path:
        directory = self.path(path)
        if not directory.is_dir():
            self.mkdir(directory.parent)
            directory.mkdir()
            self._own(directory)
        return directory

    def write(self, path: Argument, content: Union[str, bytes], mode: int = 0o644) -> Path:
        file = self.path(path)
        self.mkdir(file.parent)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)
        return self._own(file)

    def symlink(self, path: Argument, target: Argument) -> Path:
        link = self.path(path)
        self.mkdir(link.parent)
        link.symlink_to(target)
        return self._own(link)

    def _become(self) -> list[str]:
        if os.geteuid() != 0:
            return ["/usr/bin/setpriv", "--inh-caps=-all", "--ambient-caps=-all", "--"]
        return ["/usr/bin/setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", "--clear-groups",
                "--"]

    def start(self, *argv: Argument, env: Environment = None, cwd: Argument = ".",
              stdin: Input = b"", via: Sequence[str] = ()) -> Process:
        """via is a command that runs first, with the harness's privileges, and executes ours."""
        process = Process([*via, *self._become(), *argv], {**self.env, **(env or {})},
                          self.path(cwd), stdin)
        self.cleanup.callback(process.close)
        return process

    def run(self, *argv: Argument, env: Environment = None, cwd: Argument = ".") -> str:
        """Run a command on the host, insist that it succeeds, and return its output."""
        return self.start(*argv, env=env, cwd=cwd).succeeded()
