"""PSS of each contender's own processes when it has started and has nothing to do."""
from typing import Callable, Sequence

from world import World
from world.process import Process, Task
from world.waiting import eventually

from . import _sandboxes
from ._contest import medians
from ._origin import NAME, Origin
from ._proxies import Proxies

ROUNDS = 3


def measure(world: World) -> None:
    proxies = Proxies(world, Origin(world))
    exeat = [str(world.program), "run"]

    def sandbox(*launcher: str) -> Callable[[], Sequence[Task]]:
        def start() -> Sequence[Task]:
            process = world.user.start(*launcher, "sh", "-c", "echo ready; exec sleep 600",
                                       env={"TOKEN": "benchmark-token"})
            process.await_output("ready")
            eventually(lambda: any(task.name == "sleep" for task in process.descendants()),
                       lambda: f"the workload of {process!r}")
            return _sandboxes.own_tasks(process, "sleep")
        return start

    contenders: dict[str, Callable[[], Sequence[Task]]] = {
        "exeat": sandbox(*exeat, "--allow", NAME, "--"),
        "exeat with a secret": sandbox(*exeat, "--secret", f"TOKEN@{NAME}", "--"),
        "bwrap --unshare-all": sandbox(*_sandboxes.bubblewrap(world)),
        "pasta": sandbox(*_sandboxes.pasta()),
        "HAProxy, relaying": lambda: proxies.haproxy(inspects=False).tasks,
        "HAProxy, inspecting": lambda: proxies.haproxy(inspects=True).tasks,
        "nginx, inspecting": lambda: proxies.nginx().tasks,
        "squid, relaying": lambda: proxies.squid(inspects=False).tasks,
        "mitmproxy": lambda: proxies.mitmproxy().tasks,
    }
    if _sandboxes.has_sandbox_runtime():
        contenders["sandbox-runtime"] = sandbox(*_sandboxes.sandbox_runtime(world))
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    # One at a time: those that run together share their libraries' pages, and so each has less.
    for _ in range(ROUNDS):
        for name, start in contenders.items():
            tasks = start()
            whole, anonymous = (sum(task.kibibytes(field, "smaps_rollup") for task in tasks) / 1024
                                for field in ("Pss", "Pss_Anon"))
            samples[name].append((whole, anonymous))
            assert isinstance(tasks[0], Process)
            tasks[0].close()
            assert all(task.ends() for task in tasks)
    results = {name: medians(taken) for name, taken in samples.items()}
    print(f"{f'{ROUNDS} starts each':22}{'MiB':>8}{'anonymous':>11}{'ratio':>8}")
    for name, (whole, anonymous) in results.items():
        print(f"{name:22}{whole:8.2f}{anonymous:11.2f}{whole / results['exeat'][0]:8.2f}")
