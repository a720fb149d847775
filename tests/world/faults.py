"""Making a step fail from outside, since the program has no test hooks.

Each function returns a command that sets the fault up and then executes its arguments.
"""
import errno
from pathlib import Path

from .guest import PYTHON
from .linux import CLONE_NEWNS, CLONE_NEWUSER, MS_BIND

_FILTER = """
import os, seccomp, signal, sys
calls = seccomp.SyscallFilter(seccomp.ALLOW)
for name, code, conditions in {rules!r}:
    calls.add_rule(seccomp.ERRNO(code), name,
                   *(seccomp.Arg(index, seccomp.MASKED_EQ, *test) for index, *test in conditions))
calls.load()
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""

# Not mount(8), which refuses anyone but root whatever their capabilities.
_MASK = f"""
import ctypes, os, sys
libc = ctypes.CDLL(None)
assert libc.unshare({CLONE_NEWNS}) == 0
if os.path.exists(sys.argv[1]):
    assert libc.mount(b"/dev/null", sys.argv[1].encode(), None, {MS_BIND}, None) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""

# The index of an argument, a mask, and the value that the masked argument must have.
Condition = tuple[int, int, int]
ASKS_FOR_USER_NAMESPACE = (0, CLONE_NEWUSER, CLONE_NEWUSER)


def _filter(*rules: tuple[str, int, tuple[Condition, ...]]) -> list[str]:
    return [PYTHON, "-c", _FILTER.format(rules=rules)]


def failing_call(name: str, code: int, *conditions: Condition) -> list[str]:
    return _filter((name, code, conditions))


def no_user_namespaces() -> list[str]:
    """As a container runtime's default filter does."""
    return _filter(("clone", errno.EPERM, (ASKS_FOR_USER_NAMESPACE,)),
                   ("unshare", errno.EPERM, (ASKS_FOR_USER_NAMESPACE,)),
                   ("clone3", errno.ENOSYS, ()))


def masked_proc() -> list[str]:
    """As a container runtime does. It needs privileges, so pass it as `via`."""
    return [PYTHON, "-c", _MASK, "/proc/uptime"]


def no_kvm() -> list[str]:
    """Whatever this machine has. It needs privileges, so pass it as `via`."""
    return [PYTHON, "-c", _MASK, "/dev/kvm"]


def traced(trace: Path, *options: str) -> list[str]:
    # LeakSanitizer cannot work under a tracer.
    return ["strace", "--follow-forks", "--output", str(trace), "--env=ASAN_OPTIONS=detect_leaks=0",
            *options]
