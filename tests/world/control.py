"""Speaking to a control socket with real curl."""
import json
from typing import Any

from .user import User


def call(user: User, name: str, route: str, body: object = None, *flags: str) -> tuple[int, Any]:
    """The status and the reply. A body that is text is sent as it is."""
    if body is not None:
        text = body if isinstance(body, str) else json.dumps(body)
        flags += ("--data-binary", f"@{user.write('~/request.json', text)}")
    reply, status = user.run(
        "curl", "--silent", "--write-out", "%{http_code}", *flags, "--unix-socket",
        user.home / f".local/state/exeat/run/{name}.sock",
        f"http://exeat/v1/{route}").rsplit("\n", 1)
    return int(status), json.loads(reply)
