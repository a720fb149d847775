"""A real sshd, and a real ssh-agent that holds the only key that it accepts."""
import base64
from pathlib import Path
from typing import Optional

from .waiting import eventually
from .world import USER_NAME, World


def make_key(world: World, name: str, kind: str = "ed25519") -> Path:
    path = world.user.mkdir("~/keys") / name
    world.user.run("ssh-keygen", "-q", "-N", "", "-C", name, "-f", path, "-t", *kind.split())
    return path


def public_line(key: Path) -> str:
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


def public_blob(key: Path) -> bytes:
    return base64.b64decode(public_line(key).split()[1])


class UsersAgent:
    def __init__(self, world: World, socket: str = "~/agent") -> None:
        path = world.user.path(socket)
        self.env = {"SSH_AUTH_SOCK": str(path)}
        self.process = world.user.start("ssh-agent", "-D", "-a", path)
        self.key = make_key(world, "identity")
        eventually(lambda: world.user.start("ssh-add", self.key, env=self.env).status == 0,
                   lambda: f"the agent: {self.process!r}")


def start_sshd(world: World, name: str, host_key: Path, identity: Path, port: int = 22,
               certificate: Optional[Path] = None) -> None:
    address = world.site(name).v4
    directory = world.server_directory(name)
    # sshd wants a private key of its own user's, and as root a directory to confine itself to.
    (directory / "key").write_bytes(host_key.read_bytes())
    (directory / "key").chmod(0o600)
    Path("/run/sshd").mkdir(exist_ok=True)
    (directory / "config").write_text(f"""
        ListenAddress {address}:{port}
        HostKey {directory}/key
        {f"HostCertificate {certificate}" if certificate else ""}
        AuthorizedKeysFile {identity}.pub
        AllowUsers {USER_NAME}
        KexAlgorithms curve25519-sha256
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        StrictModes no
        PidFile none""")
    world.server(["/usr/sbin/sshd", "-D", "-e", "-f", directory / "config"], address, port)
