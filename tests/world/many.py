"""Repositories with hundreds of submodules or worktrees, which git would take long to make."""
from .user import User

_SUBMODULES = """
    git init -q --template= ~/one; git -C ~/one commit -qm first --allow-empty
    mkdir -p .git/modules/many; head=$(git -C ~/one rev-parse HEAD)
    for n in $(seq $1); do
        cp -r ~/one/.git .git/modules/many/$n; mkdir -p many/$n
        printf '\\tworktree = ../../../../many/%s\\n' $n >>.git/modules/many/$n/config
        echo gitdir: ../../.git/modules/many/$n >many/$n/.git
        printf '[submodule "many/%s"]\\n\\tpath = many/%s\\n\\turl = ../one\\n' $n $n >>.gitmodules
        printf '160000 %s\\tmany/%s\\n' $head $n
    done | git update-index --index-info
    git add .gitmodules; git commit -qm submodules; rm -rf ~/one"""
_WORKTREES = """
    echo /many >>.git/info/exclude
    for n in $(seq $1); do git worktree add -qb topic-$n $2/$n; done"""


def add_many(user: User, kind: str, count: int, top: str = ".", place: str = "many") -> None:
    """Worktrees are put in `place`, and submodules in many/."""
    script = {"submodules": _SUBMODULES, "worktrees": _WORKTREES}[kind]
    user.run("sh", "-ec", script, "-", str(count), place, cwd=top)
