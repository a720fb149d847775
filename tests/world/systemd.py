"""A user's own systemd and its bus, with no system manager above them."""
import shutil
from pathlib import Path

from .cgroups import Delegation
from .user import User
from .waiting import eventually

BOOTED = Path("/run/systemd/system")
# The manager joins the bus only once it sees both of these running.
UNITS = {
    "default.target": "[Unit]\nRequires=dbus.service\n",
    "dbus.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%t/bus\n",
    "dbus.service": "[Unit]\nDefaultDependencies=no\nRequires=dbus.socket\n[Service]\n"
                    "ExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork\n",
}


def start_manager(user: User, cgroups: Delegation) -> tuple[dict[str, str], list[str]]:
    """Returns the variables that lead to it, and a `via` that joins the manager's own cgroup."""
    BOOTED.mkdir(parents=True)
    user.cleanup.callback(shutil.rmtree, BOOTED.parent)
    for name, text in UNITS.items():
        user.write(f"~/units/{name}", text)
    env = {"XDG_RUNTIME_DIR": str(user.mkdir("~/run"))}
    manager = user.start("/lib/systemd/systemd", "--user", via=cgroups.via, env={
        **env, "SYSTEMD_UNIT_PATH": str(user.path("~/units")), "SYSTEMD_GENERATOR_PATH": "/absent",
        "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "/absent", "SYSTEMD_LOG_TARGET": "console"})
    ask = ["busctl", "--user", "status", "org.freedesktop.systemd1"]
    eventually(lambda: user.start(*ask, env=env).status == 0, lambda: f"systemd: {manager!r}")
    [top] = cgroups.directories
    return env, ["sh", "-c", f'echo 0 >{top}/init.scope/cgroup.procs && exec "$@"', "-"]
