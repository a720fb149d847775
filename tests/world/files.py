"""The host's private view of the file system: its name service, accounts, trust and homes."""
import os
import stat
import subprocess
from pathlib import Path

from . import linux
from .enclosure import MARKER
from .network import ROUTER_V4

STATE = MARKER
HOMES = Path("/home")
TRUST = Path("/etc/ssl/certs")
BUNDLE = TRUST / "ca-certificates.crt"
FLOOR = Path("/etc/exeat/policy.d")
TUN = Path("/dev/net/tun")
CHECKOUT = Path(__file__).resolve().parents[2]


def _replace(path: str, text: str) -> None:
    target = Path(path).resolve()
    if not target.exists() and target.is_relative_to("/run"):
        # resolv.conf is often a link into /run, which the enclosure has emptied.
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    source = STATE / Path(path).name
    source.write_text(text)
    linux.bind(source, target)


def _with_entry(path: str, name: str, number: int, rest: str) -> str:
    others = [line for line in Path(path).read_text().splitlines()
              if line.split(":")[2:3] != [str(number)]]
    return "\n".join([*others, f"{name}:x:{number}:{rest}", ""])


def _empty_homes(keep: list[Path]) -> None:
    kept = {path: os.open(path, os.O_PATH) for path in keep if path.is_relative_to(HOMES)}
    linux.mount_tmpfs(HOMES)
    for path, fd in kept.items():
        path.mkdir(parents=True, exist_ok=True)
        linux.bind(f"/proc/thread-self/fd/{fd}", path)
        os.close(fd)


def _provide_tun() -> None:
    """Distributions let everyone open it, but a bare test machine may not."""
    if os.geteuid() == 0 and TUN.exists():
        device = TUN.stat().st_rdev
        linux.mount_tmpfs(TUN.parent)
        os.mknod(TUN, stat.S_IFCHR, device)
        TUN.chmod(0o666)


def make_private(user: str, uid: int, gid: int, keep: list[Path]) -> None:
    """The directories in keep stay where they are, even beneath /home."""
    if not MARKER.is_dir():
        raise RuntimeError("call enclose() before making a world")
    os.umask(0o022)
    linux.unshare_mounts()
    linux.mount_tmpfs(STATE)
    _empty_homes([CHECKOUT, *keep])
    _provide_tun()
    if FLOOR.exists():
        linux.mount_tmpfs(FLOOR)
    _replace("/etc/resolv.conf", f"nameserver {ROUTER_V4}\nsearch .\n")
    _replace("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
    _replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    _replace("/etc/passwd", _with_entry("/etc/passwd", user, uid, f"{gid}::{HOMES}/{user}:/bin/sh"))
    if gid != 0:
        _replace("/etc/group", _with_entry("/etc/group", user, gid, ""))


def trust(authority_pem: str, public_roots: bool) -> None:
    """Replace the system's store: both the bundle and OpenSSL's hashed directory."""
    others = BUNDLE.read_text() if public_roots else ""
    linux.mount_tmpfs(TRUST)
    (TRUST / "world.pem").write_text(authority_pem)
    subprocess.run(["openssl", "rehash", TRUST], check=True)
    BUNDLE.write_text(others + authority_pem)
