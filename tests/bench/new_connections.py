"""Requests with a secret put in, each after a full TLS handshake, 8 at a time."""
from world import World

from . import _sandboxes
from ._clients import requests
from ._contest import hold
from ._origin import Origin
from ._proxies import Proxies


def measure(world: World) -> None:
    origin = Origin(world)
    proxies = Proxies(world, origin)
    hold(origin, requests(connections=8, keep_alive=False), [
        _sandboxes.exeat(world, origin, inspects=True),
        proxies.haproxy(inspects=True),
        proxies.nginx(),
        proxies.squid(inspects=True),
    ])
