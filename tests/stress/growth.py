"""Ten times the work of each kind, which may take no more than ten times the time and memory."""
from typing import Callable, NamedTuple

from world import Sandbox, World
from world.nginx import start_nginx

from .clients import Dialler, ask_for_names, h1_get, h2load, warm_up
from .gauges import Gauges
from .trial import Trial

FACTOR = 10
# Work that grew with its square would take a hundred times as long. Caches and noise take some.
TIME_FACTOR_MAX = 20
# Tables double, and the heap grows by steps.
SLACK_FACTOR, SLACK_KIBIBYTES = 1.5, 2048


def hold_connections(world: World, box: Sandbox, count: int) -> None:
    held = [box.connect("ok.test", 8080) for _ in range(count)]
    for sock in held:
        sock.sendall(h1_get("ok.test", "/"))
        assert sock.recv(12) == b"HTTP/1.1 200"
    for sock in held:
        sock.close()


def look_up_names(world: World, box: Sandbox, count: int) -> None:
    assert ask_for_names(box, "ok", count)[0] == count


def ask_all_at_once(world: World, box: Sandbox, count: int) -> None:
    assert h2load(box, count, f"-c 20 -m {count // 20} https://ok.test/") == {"2xx": count}


def visit_hosts(world: World, box: Sandbox, count: int) -> None:
    dialler = Dialler(box, "http/1.1")
    for name in (f"n{number}.ok.test" for number in range(count)):
        world.site("ok.test", name)
        with dialler.connect(name, 443) as sock:
            sock.sendall(h1_get(name, "/"))
            assert sock.recv(12) == b"HTTP/1.1 200"


def start_programs(world: World, box: Sandbox, count: int) -> None:
    box.output("sh", "-ec", f"for n in $(seq {count}); do /bin/true; done")


def download_mebibytes(world: World, box: Sandbox, count: int) -> None:
    assert h2load(box, count, "https://ok.test/mebibyte") == {"2xx": count}


class Work(NamedTuple):
    do: Callable[[World, Sandbox, int], None]
    short: int
    usual: int


WORK = {"connections": Work(hold_connections, 20, 500), "names": Work(look_up_names, 100, 6000),
        "requests at once": Work(ask_all_at_once, 20, 400), "hosts": Work(visit_hosts, 3, 200),
        "programs": Work(start_programs, 5, 300), "MiB": Work(download_mebibytes, 2, 100)}


def cost(world: World, work: Work, count: int) -> tuple[float, int]:
    """CPU seconds and KiB, less those of loading libraries and making keys."""
    box = world.exeat.sandbox("-a", "GET ok.test", "-a", "GET *.ok.test", "-a", "ok.test:8080")
    gauges = Gauges(box.tasks().values())
    warm_up(box)
    seconds, kibibytes = gauges.cpu_seconds(), gauges.peak_kibibytes()
    work.do(world, box, count)
    spent = gauges.cpu_seconds() - seconds, gauges.peak_kibibytes() - kibibytes
    box.finish()
    return spent


def run(world: World, trial: Trial) -> None:
    html = start_nginx(world, "ok.test", "listen 8080; client_header_timeout 1h;", 8192,
                       aliases=["*.ok.test"])
    (html / "index.html").write_text("hello")
    (html / "mebibyte").write_bytes(bytes(1 << 20))
    print(f"{'':18}" + 2 * f"{'size':>9}{'CPU ms':>8}{'KiB':>8}" + "  CPU ratio")
    for name, work in WORK.items():
        usual = trial.size(work.short, work.usual)
        (seconds, kibibytes), (more_seconds, more_kibibytes) = (
            cost(world, work, count) for count in (usual, FACTOR * usual))
        print(f"{name:18}{usual:9}{seconds * 1000:8.0f}{kibibytes:8}{FACTOR * usual:9}"
              f"{more_seconds * 1000:8.0f}{more_kibibytes:8}{more_seconds / seconds:11.1f}",
              flush=True)
        trial.assert_memory(more_kibibytes, FACTOR * SLACK_FACTOR * kibibytes + SLACK_KIBIBYTES,
                            f"ten times the {name}")
        assert not trial.full or more_seconds <= TIME_FACTOR_MAX * seconds, f"the time of {name}"
