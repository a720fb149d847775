"""Time to a command's first output with --vm, and the monitor's own memory, beside QEMU."""
import os
import re
import select
import shlex
import signal
import socket
import statistics
import sys
import time
from contextlib import ExitStack, closing
from typing import Callable, NamedTuple, Sequence

from nested import machine
from world import Process, World, kernel
from world.guest import PYTHON
from world.network import SYSTEM_PATH
from world.process import Argument, Task
from world.waiting import NESTED

ROUNDS = 3 if NESTED in os.environ else 15
GUEST_MIB = 256
PATIENCE = 300
TIME_TARGET, MEMORY_TARGET_MIB = 0.6, 5
COMMAND = ["sh", "-c", "read -r line </proc/cmdline; echo \"ready: $line\"; read -r line"]
READY = re.compile(rb"ready: (.*?)\r?\n")
OUTPUT_TO_INPUT = ["sh", "-c", 'exec "$@" >&0', "-"]

# QEMU does the same job: the same devices, and the command from the host's files.
PEER_MODULES = ("virtio_mmio", "virtio_console", "virtiofs", "virtio_net", "virtio_rng")
PEER_INIT = f"""
ip link set eth0 up
mkdir /host
mount -t virtiofs -o ro host /host
mount -t proc proc /host/proc
exec chroot /host /usr/bin/{shlex.join(COMMAND)}
"""
USUAL_ARGUMENTS = "console=ttyS0 quiet panic=-1"


class Sample(NamedTuple):
    seconds: float
    rss_mib: float
    pss_mib: float
    kernel_arguments: str


def _own_memory(tasks: Sequence[Task], field: str) -> float:
    """Every mapping but the guest's memory, which is the one of just that size."""
    pattern = re.compile(rf"^Size: +(\d+) kB$.*?^{field}: +(\d+) kB$", re.MULTILINE | re.DOTALL)
    mappings = [found for task in tasks
                for found in pattern.findall((task.proc / "smaps").read_text())]
    assert any(int(size) == GUEST_MIB << 10 for size, _ in mappings), "no guest memory was found"
    return sum(int(used) for size, used in mappings if int(size) != GUEST_MIB << 10) / 1024


def _sample(start: Callable[[int, ExitStack], tuple[Process, Callable[[], list[Task]]]]) -> Sample:
    ours, theirs = socket.socketpair()
    with ours, theirs, ExitStack() as cleanup:
        began, heard = time.perf_counter(), b""
        process, monitors = start(theirs.fileno(), cleanup)
        theirs.close()
        while not (ready := READY.search(heard)):
            more = ours.recv(4096) if select.select([ours], [], [], PATIENCE)[0] else b""
            heard += more
            if not more:
                sys.exit(f"the command did not start: {heard!r} {process!r}")
        seconds, tasks = time.perf_counter() - began, monitors()
        arguments = ready[1].decode()
        rss, pss = _own_memory(tasks, "Rss"), _own_memory(tasks, "Pss")
        print(f"  {tasks[0].name}: {seconds:.2f} s, RSS {rss:.1f} MiB, PSS {pss:.1f} MiB",
              file=sys.stderr, flush=True)
    return Sample(seconds, rss, pss, arguments)


def _exeat(world: World, linux: kernel.Kernel) -> Sample:
    flags = world.exeat.policy(limits={"memory": f"{GUEST_MIB}M", "cpus": 1})

    def start(line: int, cleanup: ExitStack) -> tuple[Process, Callable[[], list[Task]]]:
        run = world.exeat.start("run", "--vm", "--kernel", linux.image, "--boot-timeout",
                                f"{PATIENCE}s", *flags, "--", *COMMAND, under=OUTPUT_TO_INPUT,
                                stdin=line)
        cleanup.callback(run.ends)
        cleanup.callback(run.signal, signal.SIGTERM)
        return run, lambda: [task for task in run.descendants() if task.name == "exeat-vm"]

    return _sample(start)


def _qemu(world: World, image: Argument, arguments: str) -> Sample:
    def start(line: int, cleanup: ExitStack) -> tuple[Process, Callable[[], list[Task]]]:
        def spawn(stdin: int, *argv: Argument) -> Process:
            return cleanup.enter_context(closing(
                Process(argv, {"PATH": SYSTEM_PATH}, world.user.workspace, stdin)))

        path = world.user.path("files")
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            files = spawn(listener.fileno(), *machine.file_server(0))
        qemu = spawn(
            line, *OUTPUT_TO_INPUT, "qemu-system-x86_64", "-accel", "kvm", "-cpu", "host",
            "-M", "microvm,memory-backend=memory,pit=off,pic=off,rtc=on", "-m", f"{GUEST_MIB}M",
            "-object", f"memory-backend-memfd,id=memory,size={GUEST_MIB}M,share=on",
            "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-global", "virtio-mmio.force-legacy=false",
            "-chardev", f"socket,id=files,path={path}",
            "-device", "vhost-user-fs-device,chardev=files,tag=host",
            "-netdev", "tap,id=net,script=no,downscript=no",
            "-device", "virtio-net-device,netdev=net", "-device", "virtio-serial-device",
            "-device", "virtio-rng-device",
            "-kernel", image, "-initrd", "initramfs", "-append", arguments)
        return qemu, lambda: [qemu, files]

    return _sample(start)


def _compare(world: World) -> None:
    linux = kernel.Kernel()
    world.user.write("initramfs", linux.initramfs(PEER_MODULES, PEER_INIT))
    # The kernel loads its modules for the first sandbox.
    world.exeat("run", "true").succeeded()
    first = _exeat(world, linux)
    [unpacked] = world.user.path("~/.cache/exeat").glob("*.kernel")
    contenders: dict[str, Callable[[], Sample]] = {
        "exeat --vm": lambda: _exeat(world, linux),
        "QEMU, tuned alike": lambda: _qemu(world, unpacked, first.kernel_arguments),
        "QEMU, as usual": lambda: _qemu(world, linux.image, USUAL_ARGUMENTS),
    }
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    print(f"Linux {linux.release}, {GUEST_MIB} MiB, one processor; exeat's first run, which builds "
          f"its image, took {first.seconds:.2f} s")
    print(f"{f'{ROUNDS} runs each':20}{'median':>9}{'range':>16}{'exeat/this':>12}"
          f"{'own RSS':>12}{'own PSS':>12}")
    ours = statistics.median(samples["exeat --vm"].seconds for samples in rounds)
    for name in contenders:
        times, rss, pss, _ = zip(*(samples[name] for samples in rounds))
        median = statistics.median(times)
        print(f"{name:20}{median:7.2f} s{f'{min(times):.2f} - {max(times):.2f}':>16}"
              f"{ours / median:12.2f}{max(rss):8.1f} MiB{max(pss):8.1f} MiB")
    print(f"targets: {TIME_TARGET} of QEMU's time, and {MEMORY_TARGET_MIB} MiB")


def measure(world: World) -> None:
    if obstacle := machine.obstacle():
        print(f"NOT MEASURED: {obstacle}")
    elif NESTED in os.environ or re.search(r"^ok +--vm: KVM", world.exeat("doctor").stdout, re.M):
        _compare(world)
    else:
        print("There is no usable KVM here, so this runs under emulated AMD-V.", flush=True)
        if machine.run([PYTHON, "-m", "bench", "microvm"], sys.stdout.buffer, sys.stderr.buffer,
                       10 * PATIENCE) != 0:
            sys.exit("the benchmark failed in the emulated machine")
