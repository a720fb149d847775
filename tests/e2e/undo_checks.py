"""What the tests of review and undo share."""
import signal

from world.repositories import snapshot

SHELVES = "~/.local/state/exeat/undo"

FILES = ("edited", "removed", "chmodded", "gone/deep/file", "was-a-file", "was-a-directory/file",
         "moved/file", "with space", "empty-me")
MESS = """
    echo more >>edited; rm -r removed gone was-a-*; chmod +x chmodded; mv moved elsewhere
    mkdir -p made/empty was-a-file; echo new >was-a-file/new; echo file >was-a-directory
    printf 'no newline' >made/tool; printf odd >'made/"a\nb\303\251'; echo 2 >'with space'
    : >empty-me; : >made/nothing; ln -s edited link"""


def furnish(user):
    for path in FILES:
        user.write(path, f"{path}\n")


def state(directory):
    """Everything by its relative path, with the targets of links."""
    return {str(path.relative_to(directory)): path.readlink() if path.is_symlink() else value
            for path, value in snapshot(directory).items()}


def run(exeat, flag, script, *flags, **options):
    process = exeat("run", flag, *flags, "--", "sh", "-ec", script, **options)
    process.succeeded()
    return process


def refused(process, *texts):
    assert process.status == 1, process
    assert all(text in process.stderr for text in texts), process.stderr


def kill(box):
    tasks = box.process.descendants()
    box.process.signal(signal.SIGKILL)
    box.await_status()
    assert all(task.ends() for task in tasks)


def killed_at(call, count):
    """A command for `under` that kills the process that makes this call for the count-th time."""
    return ["/usr/bin/strace", "-fqq", "-o", "/dev/null", "-e", f"trace={call}",
            "-e", f"inject={call}:signal=KILL:when={count}", "-E", "ASAN_OPTIONS=detect_leaks=0"]


def stored_bytes(user):
    return sum(path.stat().st_size for path in user.path(SHELVES).glob("*/packs/*"))


def kept_runs(user):
    return sorted(user.path(SHELVES).glob("*/0*-*"))
