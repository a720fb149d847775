"""Debian's cloud kernel, where tests/install-kernel has put it, and an initramfs to go with it."""
import os
import re
import stat
import subprocess
from pathlib import Path
from typing import Iterable, Mapping

PREFIX = Path(os.environ.get("EXEAT_TEST_KERNEL", f"/var/tmp/exeat-test-kernel-{os.geteuid()}"))
BUSYBOX = "/bin/busybox"
DIRECTORIES = ("dev", "etc", "proc", "sys")
# These spare an emulated guest some work, and some timing checks that a loaded machine fails.
# With addresses that are not random, QEMU translates each library once and not for each process.
EMULATED_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable no_timer_check " \
    "cryptomgr.notests init_on_alloc=0 norandmaps"
MISSING = "Debian's cloud kernel is missing; run tests/install-kernel"


def is_installed() -> bool:
    return (PREFIX / "release").exists() and PREFIX.lstat().st_uid == os.geteuid()


def with_libraries(*programs: str) -> dict[str, bytes]:
    """Files for an initramfs: this machine's programs, and all that they load."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    paths = {*programs, *re.findall(r"(/\S+) \(0x", listing)}
    return {path[1:]: Path(path).read_bytes() for path in paths}


def _cpio_entry(name: str, mode: int, content: bytes = b"") -> bytes:
    """The "newc" format: Documentation/driver-api/early-userspace/buffer-format.rst."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0"
    return b"".join(part + bytes(-len(part) % 4) for part in (head, content))


class Kernel:
    def __init__(self) -> None:
        self.release = (PREFIX / "release").read_text().strip()
        self.image = PREFIX / f"root/boot/vmlinuz-{self.release}"
        self.modules = PREFIX / "root/lib/modules" / self.release

    def _load_order(self, names: Iterable[str]) -> list[Path]:
        chains = {}
        for line in (self.modules / "modules.dep").read_text().splitlines():
            files = line.replace(":", "").split()
            chains[Path(files[0]).name.split(".")[0].replace("-", "_")] = files[::-1]
        return list(dict.fromkeys(self.modules / file for name in names for file in chains[name]))

    def initramfs(self, modules: Iterable[str], script: str,
                  files: Mapping[str, bytes] = {}) -> bytes:
        """It has BusyBox and the files, and its init loads the modules and runs the script."""
        ordered = self._load_order(modules)
        init = "\n".join([
            f"#!{BUSYBOX} sh", "set -e", "export PATH=/bin", f"{BUSYBOX} --install -s /bin",
            "mount -t proc proc /proc", "mount -t sysfs sysfs /sys",
            "mount -t devtmpfs devtmpfs /dev",
            *(f"insmod /{path.name}" for path in ordered), script])
        contents = {"init": init.encode(), **with_libraries(BUSYBOX), **files,
                    **{path.name: path.read_bytes() for path in ordered}}
        parents = {str(parent) for name in contents for parent in Path(name).parents[:-1]}
        return b"".join([
            *(_cpio_entry(name, stat.S_IFDIR | 0o755) for name in sorted({*DIRECTORIES, *parents})),
            *(_cpio_entry(name, stat.S_IFREG | 0o755, data) for name, data in contents.items()),
            _cpio_entry("TRAILER!!!", 0)])
