"""The broker, the gate or init is killed at a random moment between launch and exit."""
import contextlib
import signal
import time
from collections import Counter

from world import Process, World, eventually

from .errand import Errand
from .trial import Trial

FAILURE = 125
STATUSES = {"exeat": {-signal.SIGKILL}, "exeat-gate": {FAILURE},
            "exeat-init": {FAILURE, 128 + signal.SIGKILL}}


def kill(run: Process, victim: str) -> bool:
    """False if it has yet to start."""
    for task in (run, *run.descendants()):
        with contextlib.suppress(OSError):
            if task is run if victim == "exeat" else task.name == victim:
                task.signal(signal.SIGKILL)
                return True
    return run.ends(0)


def run(world: World, trial: Trial) -> None:
    errand = Errand(world)
    began = time.monotonic()
    undisturbed = errand.start().finished()
    duration = time.monotonic() - began
    assert errand.check(undisturbed), undisturbed
    for victim, statuses in STATUSES.items():
        seen: Counter[str] = Counter()
        for _ in range(trial.size(4, 100)):
            process = errand.start()
            # The launch is brief and has the most steps, so early moments are likelier.
            process.ends(within=duration * trial.random.random() ** 2)
            eventually(lambda: kill(process, victim), lambda: f"{victim} to start")
            completed = errand.check(process)
            assert completed or process.status in statuses, process
            assert process.status != FAILURE or "exeat: " in process.stderr
            seen["too late" if completed else "at work" if process.stdout else "at launch"] += 1
        print(f"{victim:12}{dict(seen)}", flush=True)
