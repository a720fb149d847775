"""Requests for 1 KiB with a secret put in, on 32 TLS connections that stay open."""
from world import World

from . import _sandboxes
from ._clients import requests
from ._contest import hold
from ._origin import Origin
from ._proxies import Proxies


def measure(world: World) -> None:
    origin = Origin(world)
    proxies = Proxies(world, origin)
    hold(origin, requests(connections=32, keep_alive=True), [
        _sandboxes.exeat(world, origin, inspects=True),
        proxies.haproxy(inspects=True),
        proxies.nginx(),
        proxies.mitmproxy(),
    ])
