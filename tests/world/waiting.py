"""Waiting for something to happen, never for time to pass."""
import time
from typing import Callable, Optional, TypeVar

# Only a test that is about to fail waits this long, so it can suit the most loaded machine.
DEADLINE = 30.0
POLL_INTERVAL = 0.005

T = TypeVar("T")


def eventually(probe: Callable[[], Optional[T]], what: Callable[[], str],
               seconds: float = DEADLINE) -> T:
    """Return the first true value of probe(), for state that offers no descriptor to wait on."""
    give_up = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > give_up:
            raise AssertionError(f"gave up waiting for {what()}")
        time.sleep(POLL_INTERVAL)
    return found
