"""Real git repositories in a user's home."""
import os
from pathlib import Path
from unittest import SkipTest


from .process import Argument
from .user import User

NAME, EMAIL = 'Ada "A\\L" Lovelace', "ada@example.test"
CURRENT_GIT = Path(os.environ.get("EXEAT_TEST_GIT", f"/var/tmp/exeat-test-git-{os.geteuid()}"))


def use_current_git(user: User) -> None:
    """Puts the git of tests/install-git first on the user's PATH, outside a sandbox and in."""
    if not (CURRENT_GIT / "installed").exists() or CURRENT_GIT.lstat().st_uid != os.geteuid():
        raise SkipTest("NOT TESTED: a current git; run tests/install-git")
    user.env["PATH"] = f"{CURRENT_GIT}/env/bin:{user.env['PATH']}"


def _introduce(user: User) -> None:
    for key, value in (("user.name", NAME), ("user.email", EMAIL), ("init.defaultBranch", "main"),
                       ("protocol.file.allow", "always")):
        user.run("git", "config", "--global", key, value)


def make_repository(user: User, path: Argument = ".", *files: str) -> Path:
    """With one commit, of README and the files named."""
    if not user.path("~/.gitconfig").exists():
        _introduce(user)
    top = user.mkdir(path)
    for name in ("README", *files):
        user.write(top / name, f"{name}\n")
    user.run("sh", "-ec", "git init -q; git add -A; git commit -qm first", cwd=top)
    return top


def snapshot(directory: Path) -> dict[Path, object]:
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in directory.rglob("*")}
