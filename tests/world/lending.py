"""A sandbox whose TOKEN comes from some source, and the origin that it is for."""
from typing import Any, Mapping, Optional, Sequence

from .audit import Record
from .http_client import Response
from .process import Argument, Process
from .waiting import eventually
from .world import World


def secret_policy(world: World, source: object, **keys: object) -> list[str]:
    secret = {"from": source, "hosts": ["api.test"], **keys}
    return world.exeat.policy(network={"allow": ["api.test"]}, secrets={"TOKEN": secret})


def failed_launch(world: World, source: object, *flags: Argument,
                  env: Optional[Mapping[str, str]] = None, **keys: object) -> Process:
    run = world.exeat("run", *secret_policy(world, source, **keys), *flags, "--", "true", env=env)
    assert run.status == 125, repr(run)
    return run


class Borrower:
    """It makes its requests on one connection, for as long as they succeed."""

    def __init__(self, world: World, source: object, env: Optional[Mapping[str, str]] = None,
                 flags: Sequence[Argument] = (), **keys: Any) -> None:
        self.origin = world.web("api.test")
        self.box = world.exeat.sandbox(*secret_policy(world, source, **keys), *flags, env=env)
        self.placeholder = self.box.env["TOKEN"]
        self.headers = [("Authorization", f"Bearer {self.placeholder}")]
        self._client = self.box.https("api.test")

    def request(self) -> Response:
        response = self._client.get("/", self.headers)
        if response.status != 200:
            self._client.socket.close()
            self._client = self.box.https("api.test")
        return response

    def value(self) -> str:
        """What the origin receives for the placeholder now."""
        response = self.request()
        assert response.status == 200, response.text
        return str(self.origin.requests[-1].header("Authorization")).removeprefix("Bearer ")

    def next_value(self, old: str) -> str:
        """No request may fail on the way to it."""
        return eventually(lambda: (new := self.value()) != old and new or None,
                          lambda: f"a value after {old} in:\n{self.box.log.text}")

    def failure(self) -> str:
        seen = len(self.origin.requests)
        response = self.request()
        assert (response.status, len(self.origin.requests)) == (502, seen), response.text
        return response.text

    def leases(self, **fields: object) -> list[Record]:
        return self.box.log.all("lease", secret="TOKEN", **fields)

    def everything_shown(self) -> str:
        """Ends the run."""
        run = self.box.finish()
        return run.stdout + run.stderr + self.box.log.text
