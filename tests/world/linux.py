"""The system calls that Python's library lacks."""
import ctypes
import os
from pathlib import Path
from typing import Union

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000

SYS_MOUNT_SETATTR = 442
AT_FDCWD = -100
AT_RECURSIVE = 0x8000
MOUNT_ATTR_RDONLY = 1

PR_SET_PDEATHSIG = 1
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
CAPABILITY_VERSION_3 = 0x20080522

PathLike = Union[str, Path]

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *args: object) -> None:
    widened = [ctypes.c_ulong(arg) if isinstance(arg, int) else arg for arg in args]
    if getattr(_libc, name)(*widened) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}{args}: {os.strerror(code)}")


def unshare(flags: int) -> None:
    _call("unshare", flags)


def setns(fd: int, kind: int) -> None:
    _call("setns", fd, kind)


def mount(source: PathLike, target: PathLike, kind: str = "", flags: int = 0,
          options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def mount_tmpfs(target: PathLike) -> None:
    mount("tmpfs", target, "tmpfs", options="mode=755")


def unmount(target: PathLike) -> None:
    _call("umount", os.fsencode(target))


def bind(source: PathLike, target: PathLike) -> None:
    mount(source, target, flags=MS_BIND | MS_REC)


def unshare_mounts() -> None:
    unshare(CLONE_NEWNS)
    mount("none", "/", flags=MS_REC | MS_PRIVATE)


def make_tree_read_only(top: PathLike) -> None:
    attributes = (ctypes.c_uint64 * 4)(MOUNT_ATTR_RDONLY)
    _call("syscall", SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(top), AT_RECURSIVE, attributes,
          ctypes.sizeof(attributes))


def signal_on_parent_death(signal: int) -> None:
    _call("prctl", PR_SET_PDEATHSIG, int(signal), 0, 0, 0)


def keep_capabilities_across_exec() -> None:
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    # Effective, permitted and inheritable, for the low and then the high 32 capabilities.
    sets = (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    sets[2], sets[5] = sets[1], sets[4]
    _call("capset", header, sets)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        _call("prctl", PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0)
