"""Downloads over plain TCP, relayed unread."""
from world import World

from . import _sandboxes
from ._clients import downloads
from ._contest import Contender, hold
from ._origin import Origin
from ._proxies import Proxies


def measure(world: World) -> None:
    origin = Origin(world)
    proxies = Proxies(world, origin)
    contenders = [
        _sandboxes.exeat(world, origin, inspects=False),
        proxies.haproxy(inspects=False),
        proxies.haproxy(inspects=False, tuned=True),
        proxies.squid(inspects=False),
        _sandboxes.contender(world, "pasta", _sandboxes.pasta()),
    ]
    if _sandboxes.has_sandbox_runtime():
        contenders.append(
            _sandboxes.contender(world, "sandbox-runtime", _sandboxes.sandbox_runtime(world)))
    contenders.append(Contender("no proxy", world.unconfined(), []))
    hold(origin, downloads(tls=False), contenders)
