"""`exeat log --format` on logs of two lengths, beside Python's json on each line."""
import os
import subprocess
import sys
import time
from pathlib import Path

from world import World
from world.sample_log import busy_run, chained

COUNTS = (50_000, 500_000)
PEER = "import json, sys\nfor line in open(sys.argv[1]): print(json.dumps(json.loads(line)))"
WATCH_PAUSE = 0.02


def run(argv: list[str]) -> tuple[float, int]:
    """Seconds of processor time, and peak memory in KiB."""
    peak = 0
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as child:
        # The peak that wait4() gives would be ours, from before the child's exec.
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
            time.sleep(WATCH_PAUSE)
    assert ended[1] == 0, argv
    return ended[2].ru_utime + ended[2].ru_stime, peak


def measure(world: World) -> None:
    print(f"{'':8}{'records':>10}{'a CPU second':>14}{'ratio':>8}{'peak':>12}")
    for count in COUNTS:
        path = world.user.write("~/audit.jsonl", b"".join(chained(busy_run(count))))
        results = {"python": run([sys.executable, "-c", PEER, str(path)])}
        for form in ("ocsf", "cef"):
            results[form] = run([str(world.program), "log", "--format", form, str(path)])
        for name, (seconds, peak) in results.items():
            print(f"{name:8}{count:10}{count / seconds:14.0f}{results['python'][0] / seconds:8.2f}"
                  f"{peak:8} KiB")
