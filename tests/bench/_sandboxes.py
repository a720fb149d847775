"""exeat and the other sandboxes: how each is started, and each as a contender."""
import json
import os
from pathlib import Path

from world import Guest, World
from world.process import Process, Task

from ._contest import Contender
from ._origin import NAME, PLAIN_PORT, Origin

PEERS = Path(f"/var/tmp/exeat-test-peers-{os.geteuid()}")


def bubblewrap(world: World) -> list[str]:
    workspace = str(world.user.workspace)
    return ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/", "/",
            "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", workspace, workspace]


def pasta() -> list[str]:
    return ["pasta", "--quiet", "--foreground", "--config-net", "--no-map-gw", "--"]


def has_sandbox_runtime() -> bool:
    if (PEERS / "installed").exists() and PEERS.lstat().st_uid == os.geteuid():
        return True
    print("NOT MEASURED: sandbox-runtime, which ./dev bench could not install")
    return False


def sandbox_runtime(world: World, secret: bool = False) -> list[str]:
    """The secret is the variable TOKEN."""
    network: dict[str, object] = {"allowedDomains": [NAME], "deniedDomains": []}
    settings = {"network": network,
                "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}
    if secret:
        network["tlsTerminate"] = {}
        settings["credentials"] = {
            "envVars": [{"name": "TOKEN", "mode": "mask", "injectHosts": [NAME]}]}
    file = world.user.write(f"~/srt-{secret}.json", json.dumps(settings))
    return [str(PEERS / "node_modules/.bin/srt"), "--settings", str(file), "--"]


def own_tasks(process: Process, workload: str) -> list[Task]:
    return [task for task in (process, *process.descendants()) if task.name != workload]


def contender(world: World, name: str, launcher: list[str]) -> Contender:
    guest = Guest(lambda command, stdin: world.user.start(*launcher, *command, stdin=stdin),
                  world.user.cleanup)
    return Contender(name, guest, own_tasks(guest.process, "python3"),
                     proxy=guest.env.get("http_proxy"))


def exeat(world: World, origin: Origin, inspects: bool) -> Contender:
    flags = ["--secret", f"TOKEN@{NAME}"] if inspects else ["--allow", f"{NAME}:{PLAIN_PORT}"]
    box = world.exeat.sandbox(*flags, env={"TOKEN": origin.token})
    return Contender("exeat", box, list(box.tasks().values()), lambda: box.log.path.stat().st_size,
                     token=box.env.get("TOKEN", ""))
