"""Cutting a whole run off from the machine.

The run gets a network namespace with no links, an empty /run, and a PID namespace, so the kernel
removes every process, mount and file of its worlds however the run ends.
"""
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from . import linux

MARKER = Path("/run/world")
TEMPORARY = Path("/run/tmp")


def _gain_capabilities() -> None:
    uid, gid = os.geteuid(), os.getegid()
    try:
        linux.unshare(linux.CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    except OSError as error:
        sys.exit(f"cannot make a user namespace ({error}); `./dev exeat doctor` has the remedy")
    linux.keep_capabilities_across_exec()


def _reap_until_exit_of(child: int) -> NoReturn:
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


def _continue_in_child() -> None:
    if child := os.fork():
        # Ctrl-C reaches the whole process group; the innermost process decides what it means.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _reap_until_exit_of(child)


def enclose() -> None:
    """Return in a descendant of the caller. Call it once, before any thread is started."""
    sys.stdout.flush()
    sys.stderr.flush()
    if os.geteuid() != 0:
        _gain_capabilities()
    linux.unshare(linux.CLONE_NEWNET | linux.CLONE_NEWPID)
    _continue_in_child()

    linux.signal_on_parent_death(signal.SIGKILL)
    linux.unshare_mounts()
    linux.mount("proc", "/proc", "proc")
    # This also hides the sockets of nscd and systemd-resolved, which would answer for real names.
    linux.mount_tmpfs("/run")
    MARKER.mkdir()
    TEMPORARY.mkdir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(TEMPORARY)
    _continue_in_child()

    # Under nohup or a shell's & these arrive ignored, and workloads would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
