"""`exeat log verify` on one run's log, against sha256sum on the same file."""
import statistics
from typing import Iterator

from world import AuditLog, World
from world.audit import Record
from world.chains import own_key, rechain

ROUNDS, SIZES, SIGN_EVERY = 5, (50_000, 500_000), 1000


def lengthened(records: list[Record], count: int) -> Iterator[Record]:
    start, *middle, end = records
    yield start
    for number in range(1, count - 1):
        record = middle[number % len(middle)]
        yield record if number % SIGN_EVERY else {**record, "sig": ""}
    yield end


def cost(world: World, *argv: str) -> tuple[float, int]:
    """The median of the seconds taken, and the most KiB resident."""
    samples = []
    for _ in range(ROUNDS):
        run = world.user.start("/usr/bin/time", "--format", "%e %M", *argv)
        run.succeeded()
        samples.append(run.stderr.split())
    return (statistics.median(float(seconds) for seconds, _ in samples),
            max(int(memory) for _, memory in samples))


def measure(world: World) -> None:
    world.web("ok.test")
    box = world.exeat.sandbox("--inspect", "--allow", "ok.test")
    for _ in range(10):
        box.output("curl", "--silent", "https://ok.test/repos/acme/app/pulls")
    box.finish()
    log = AuditLog(world.user.write("~/long.jsonl", ""))
    print(f"{'records':>8}{'MiB':>6}{'records/s':>12}{'peak KiB':>10}{'time / sha256sum':>18}")
    for count in SIZES:
        with log.path.open("wb") as file:
            file.writelines(rechain(lengthened(box.log.all(), count), own_key(world.user)))
        seconds, memory = cost(world, str(world.program), "log", "verify", str(log.path))
        baseline, _ = cost(world, "sha256sum", str(log.path))
        print(f"{count:8}{log.path.stat().st_size >> 20:6}{count / seconds:12.0f}{memory:10}"
              f"{seconds / baseline:18.2f}")
