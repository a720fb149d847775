"""Booting the outer guest. QEMU emulates AMD-V, so KVM works in it whatever this machine has."""
import os
import resource
import selectors
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Optional, Sequence

from world import linux
from world.kernel import EMULATED_OPTIONS, MISSING, PREFIX, Kernel, is_installed
from world.network import SYSTEM_PATH
from world.waiting import NESTED

VIRTIOFSD = "/usr/lib/qemu/virtiofsd"
MODULES = ("virtio_pci", "virtio_console", "virtiofs", "overlay", "loop", "kvm_amd", "tun")
MEMORY = "3G"
# Emulated, five levels of page tables and byte-wise string instructions only cost time.
PROCESSOR = "max,la57=off,erms=off"
CONSOLE_LINES = 30
PASSED_ON = ("EXEAT", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX",
             "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS")


class Failure(Exception):
    """The guest gave no exit status."""


def obstacle() -> Optional[str]:
    # The guest's overlay opens files with O_NOATIME, which only their owner and root may do.
    if os.geteuid() != 0:
        return "this needs root"
    return None if is_installed() else MISSING


def _prepare_file_server() -> None:
    """virtiofsd has no read-only mode."""
    # It keeps a descriptor for each file that the guest remembers.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    linux.unshare_mounts()
    linux.make_tree_read_only("/")


def file_server(listener: int) -> list[str]:
    """A command that serves this machine's root to the QEMU that connects."""
    return [VIRTIOFSD, f"--fd={listener}", "--rlimit-nofile=0",
            "-o", "source=/,sandbox=chroot,cache=always,log_level=warn"]


def _script(argv: Sequence[str]) -> bytes:
    passed = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    variables = {"PATH": SYSTEM_PATH, "HOME": "/root", "LANG": "C.UTF-8", NESTED: "1",
                 "EXEAT_TEST_KERNEL": str(PREFIX), **passed}
    command = ["env", "-i", "-C", os.getcwd(), *(f"{k}={v}" for k, v in variables.items()), *argv]
    return os.fsencode(f"{shlex.join(command)}\nexit $?\n")


class _Machine:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._console = cleanup.enter_context(open(self._directory / "console", "a+b"))

    def _start(self, argv: Sequence[str], fds: Sequence[socket.socket], read_only: bool) -> None:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=self._console,
                                   stderr=self._console, pass_fds=[fd.fileno() for fd in fds],
                                   preexec_fn=_prepare_file_server if read_only else None)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        for fd in fds:
            fd.close()

    def _share_files(self) -> list[str]:
        path = self._directory / "files"
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        listener.listen()
        self._start(file_server(listener.fileno()), [listener], read_only=True)
        return ["-object", f"memory-backend-memfd,id=memory,size={MEMORY},share=on",
                "-chardev", f"socket,id=files,path={path}",
                "-device", "vhost-user-fs-pci,chardev=files,tag=host"]

    def boot(self, script: bytes, cpus: int) -> Sequence[socket.socket]:
        """Returns the command's output, its errors and its status."""
        kernel, initramfs = Kernel(), self._directory / "initramfs"
        initramfs.write_bytes(kernel.initramfs(
            MODULES, Path(__file__).with_name("init.sh").read_text(),
            {"command": script, "settings": f"KERNEL={shlex.quote(f'{PREFIX}/root')}".encode()}))
        ours, theirs = zip(*(socket.socketpair() for _ in range(3)))
        argv = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", PROCESSOR, "-smp", str(cpus),
                "-M", "q35,memory-backend=memory,sata=off,smbus=off", "-m", MEMORY, "-nodefaults",
                "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
                "-kernel", str(kernel.image), "-initrd", str(initramfs),
                "-append", EMULATED_OPTIONS,
                "-device", "virtio-serial-pci,max_ports=4", *self._share_files()]
        for number, port in enumerate(theirs, 1):
            argv += ["-chardev", f"socket,id=port{number},fd={port.fileno()}",
                     "-device", f"virtserialport,chardev=port{number},nr={number}"]
        self._start(argv, theirs, read_only=False)
        return [self._cleanup.enter_context(port) for port in ours]

    def failure(self, cause: str) -> Failure:
        self._console.seek(0)
        before_trace = self._console.read().decode(errors="replace").partition("Call Trace:")[0]
        lines = before_trace.splitlines()[-CONSOLE_LINES:]
        return Failure("\n".join([f"{cause}; its console ends:", *lines]))


def run(argv: Sequence[str], stdout: BinaryIO, stderr: BinaryIO, seconds: float,
        cpus: int = 1) -> int:
    """Run a command as the guest's root, in this directory. What it writes to files is lost."""
    give_up = time.monotonic() + seconds
    with ExitStack() as cleanup, selectors.DefaultSelector() as ports:
        machine = _Machine(cleanup)
        status = cleanup.enter_context(tempfile.TemporaryFile())
        for port, sink in zip(machine.boot(_script(argv), cpus), (stdout, stderr, status)):
            ports.register(port, selectors.EVENT_READ, sink)
        while ports.get_map():
            if (left := give_up - time.monotonic()) <= 0:
                raise machine.failure(f"the guest was still running after {seconds:.0f} s")
            for key, _ in ports.select(left):
                if data := os.read(key.fd, 65536):
                    key.data.write(data)
                    key.data.flush()
                else:
                    ports.unregister(key.fileobj)
        status.seek(0)
        if not (text := status.read()):
            raise machine.failure("the guest ended before its command did")
    return int(text)
