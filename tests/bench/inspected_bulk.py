"""Downloads over TLS, ended and begun again, with a secret put in."""
from world import World

from . import _sandboxes
from ._clients import downloads
from ._contest import hold
from ._origin import Origin
from ._proxies import Proxies


def measure(world: World) -> None:
    origin = Origin(world)
    proxies = Proxies(world, origin)
    hold(origin, downloads(tls=True), [
        _sandboxes.exeat(world, origin, inspects=True),
        proxies.haproxy(inspects=True),
        proxies.haproxy(inspects=True, tuned=True),
        proxies.nginx(),
        proxies.nginx(tuned=True),
        proxies.mitmproxy(),
    ])
