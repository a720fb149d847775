"""A server and a client on the official MCP SDK, where tests/install-npm has put it."""
import os
from pathlib import Path

import pytest

from .process import Argument
from .world import World

PREFIX = Path(f"/var/tmp/exeat-test-mcp-sdk-{os.geteuid()}")
NODE = ["env", f"NODE_PATH={PREFIX}/node_modules", "node", "-e"]
# Read now, because the world may hide the checkout.
SERVER, CLIENT = ((Path(__file__).parent / f"programs/mcp_{side}.js").read_text()
                  for side in ("server", "client"))


class McpServer:
    """https://mcp.test/mcp, with sessions, for requests that bear the token."""

    URL = "https://mcp.test/mcp"

    def __init__(self, world: World, token: str) -> None:
        if not (PREFIX / "installed").exists() or PREFIX.lstat().st_uid != os.geteuid():
            pytest.skip("NOT TESTED: the official MCP SDK; run ./dev deps")
        address = world.site("mcp.test").v4
        world.resolver.set("mcp.test", address)
        self._process = world.server(
            [*NODE, SERVER, address, world.authority.issue(["mcp.test"]), token], address, 443)

    @property
    def heard(self) -> list[str]:
        """The method of each HTTP request, and the tool of each call."""
        return self._process.stdout.split()

    def client(self, *tools: str) -> list[Argument]:
        """A command that prints the tools on offer, then what each of these gives."""
        return [*NODE, CLIENT, self.URL, *tools]
