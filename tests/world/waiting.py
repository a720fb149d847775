"""Waiting for something to happen, never for time to pass."""
import os
import time
from typing import Callable, Optional, TypeVar

# Set in the emulated machine of tests/nested, where everything is many times slower.
NESTED = "EXEAT_NESTED"
# Only a test that is about to fail waits this long, so it can suit the most loaded machine.
DEADLINE, POLL_INTERVAL = (240.0, 0.1) if NESTED in os.environ else (60.0, 0.005)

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
