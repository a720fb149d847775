"""Ordinary work in a guarded repository of 30,000 files, in a running sandbox against outside."""
import json
import time

from world import World
from world.repositories import make_repository

from ._pairs import compare_places

PACKAGES, IDLE_SECONDS = 100, 5
FILES = """
    for d in $(seq 1500); do mkdir $d; seq -f $d/%g 20; done | xargs touch
    git add -A; git -c gc.auto=0 commit -qm files; git switch -qc other
    for f in .envrc .vscode/tasks.json $(seq -f %g/1 200); do echo other >$f; done
    git -c gc.auto=0 commit -qam other; git gc -q"""
TARBALLS = f"""
    mkdir -p tarballs package/lib; seq -f package/lib/%g.js 50 | xargs touch
    for n in $(seq {PACKAGES}); do
        echo '{{"name": "p'$n'", "version": "1.0.0"}}' >package/package.json
        tar czf tarballs/$n.tgz package
    done; rm -r package"""


def measure(world: World) -> None:
    user = world.user
    user.write(".gitignore", "node_modules\n.env\n")
    user.write(".env", "API_KEY=benchmark\n")
    user.run("sh", "-ec", TARBALLS)
    user.write("package.json", json.dumps({"dependencies": {
        f"p{number}": f"file:tarballs/{number}.tgz" for number in range(1, PACKAGES + 1)}}))
    make_repository(user, ".", ".envrc", ".vscode/tasks.json")
    user.run("sh", "-ec", FILES)
    box = world.exeat.sandbox()
    places = {"outside": world.unconfined(), "inside": box}
    compare_places("git status", places, ["git", "status"], 100)
    compare_places("npm install", places,
                   ["npm", "install", "--offline", "--no-audit", "--no-fund", "--no-package-lock"],
                   15, before=["rm", "-rf", "node_modules"])
    compare_places("git switch", places, ["git", "switch", "-q", "-"], 40)

    def woken() -> int:
        return int(box.process.fields()["voluntary_ctxt_switches"])

    # The log is signed once more, ten seconds after its last record.
    time.sleep(12)
    before = woken()
    time.sleep(IDLE_SECONDS)
    print(f"idle for {IDLE_SECONDS} s, the broker was woken {woken() - before} times")
