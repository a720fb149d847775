"""Two network namespaces, the host and the internet, and the one link between them."""
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import linux

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

HOST_V4, HOST_V6, HOST_MAC = "192.0.2.2", "2001:db8::2", "02:00:00:00:00:02"
ROUTER_V4, ROUTER_V6, ROUTER_MAC = "192.0.2.1", "2001:db8::1", "02:00:00:00:00:01"
# Every address that starts like this belongs to the internet namespace.
SITES_V4, SITES_V6 = "198.51.100.", "2001:db8:1::"
LINK = "wire"


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _open_current() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _sysctl(name: str, value: str) -> None:
    Path("/proc/sys/net", name).write_text(value)


def _ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True,
                   env={"PATH": SYSTEM_PATH})


class Namespace:
    """A new network namespace, in which the calling thread is left."""

    def __init__(self) -> None:
        linux.unshare(linux.CLONE_NEWNET)
        self.fd = _open_current()
        # Duplicate address detection would leave IPv6 unusable for the first second or two.
        _sysctl("ipv6/conf/default/accept_dad", "0")
        _sysctl("ipv6/conf/all/accept_dad", "0")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        previous = _open_current()
        linux.setns(self.fd, linux.CLONE_NEWNET)
        try:
            yield
        finally:
            linux.setns(previous, linux.CLONE_NEWNET)
            os.close(previous)

    def bind(self, address: str, port: int, kind: socket.SocketKind) -> socket.socket:
        with self.entered():
            sock = socket.socket(family_of(address), kind)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((address, port))
        return sock


def _raise_link(v4: str, v6: str, peer_v4: str, peer_v6: str, peer_mac: str) -> None:
    _ip("link set lo up",
        f"link set {LINK} up",
        f"address add {v4}/24 dev {LINK}",
        f"address add {v6}/64 dev {LINK} nodad",
        f"neighbour add {peer_v4} lladdr {peer_mac} dev {LINK}",
        f"neighbour add {peer_v6} lladdr {peer_mac} dev {LINK}")


def make_host_and_internet(ping_group: int) -> tuple[Namespace, Namespace]:
    """Leave the calling thread on the host."""
    internet = Namespace()
    host = Namespace()
    _ip(f"link add {LINK} address {HOST_MAC} type veth peer name {LINK} address {ROUTER_MAC}"
        f" netns /proc/{os.getpid()}/fd/{internet.fd}")
    with internet.entered():
        _raise_link(ROUTER_V4, ROUTER_V6, HOST_V4, HOST_V6, HOST_MAC)
        _ip(f"route add local {SITES_V4}0/24 dev lo", f"route add local {SITES_V6}/64 dev lo")
        _sysctl("ipv6/ip_nonlocal_bind", "1")
    _raise_link(HOST_V4, HOST_V6, ROUTER_V4, ROUTER_V6, ROUTER_MAC)
    _ip(f"route add default via {ROUTER_V4}", f"route add default via {ROUTER_V6}")
    _sysctl("ipv4/ping_group_range", f"{ping_group} {ping_group}")
    return host, internet
