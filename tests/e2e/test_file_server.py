"""The virtual machine's file server, with this kernel as its client through /dev/fuse.

The server runs in a real sandbox, and the programs run with its mount as their root.
"""
import errno
import os
import socket
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

from world import linux
from world.waiting import eventually

PRELUDE = """
import errno, fcntl, mmap, os, socket, stat
def code(call, *args):
    try:
        call(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
"""


class Client:
    def __init__(self, user, root):
        self.user, self.root = user, root

    def path(self, path):
        return self.root / self.user.path(path).relative_to("/")

    def run(self, *argv):
        via = ["/usr/sbin/chroot", self.root, "/usr/bin/env", "-C", self.user.workspace]
        return self.user.start(*argv, via=via).succeeded()

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def python(self, script):
        return self.run("/usr/bin/python3", "-c", PRELUDE + textwrap.dedent(script))


@pytest.fixture
def serve(exeat, exeat_binary, user):
    relay = exeat_binary.parent / "tests/fuse_relay"
    if os.geteuid() != 0 or not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("NOT TESTED: the file server under a real kernel; it needs root and /dev/fuse")
    if not relay.exists():
        pytest.skip("NOT TESTED: the file server under a real kernel; it needs a build tree")
    program = user.write("~/bin/fuse_relay", relay.read_bytes(), 0o755)

    def unmount(root, server):
        subprocess.run(["umount", "--lazy", root], check=True)
        root.rmdir()
        server.succeeded()

    def start(*flags, env=None):
        root = Path(tempfile.mkdtemp(dir="/run"))
        ours, theirs = socket.socketpair()
        with ours, theirs, open("/dev/fuse", "r+b", buffering=0) as device:
            linux.mount("exeat", root, "fuse", options=f"fd={device.fileno()},rootmode=40000,"
                        "user_id=0,group_id=0,allow_other,default_permissions")
            socket.send_fds(ours, [b"."], [device.fileno()])
            server = exeat.start("run", "--read", program.parent, *flags, "--", "prlimit",
                                 "--nofile=256", program, stdin=theirs.fileno(), env=env)
        user.cleanup.callback(unmount, root, server)
        linux.bind("/dev", root / "dev")
        return Client(user, root)

    return start


@pytest.fixture
def client(serve):
    return serve()


def test_git_commits_and_packs(client, user):
    client.shell("""
        git config --global user.name Ann; git config --global user.email ann@example.test
        git init -q repo; cd repo
        for n in 1 2 3; do mkdir d$n; seq ${n}0000 >d$n/f; git add .; git commit -qm c$n; done
        git mv d1 moved; git commit -qm c4; git gc -q; git clone -q . ../copy
        git checkout -q HEAD~2; test -z "$(git status --porcelain)" """)
    for repository in ("repo", "copy"):
        user.run("git", "fsck", "--strict", cwd=repository)
    assert user.run("git", "log", "--format=%s", cwd="copy").split() == ["c4", "c3", "c2", "c1"]


def test_a_compiled_program_runs(client, user):
    user.write("hello.c", '#include <stdio.h>\nint main(void) { return puts(WORD) < 0; }\n')
    script = 'for word in one two; do cc -DWORD=\\"$word\\" -o hello hello.c; ./hello; done'
    assert client.shell(script) == "one\ntwo\n"
    assert user.run("./hello") == "two\n"


def test_find_sees_more_files_than_there_are_descriptors(client, user):
    command = ["find", "/usr/include", "/usr/bin", "-printf", r"%p %y %s %m %T@ %l\n"]
    expected = sorted(user.run(*command).splitlines())
    assert len(expected) > 1024
    for _ in ("from the host", "from the cache"):
        assert sorted(client.run(*command).splitlines()) == expected


def test_a_large_directory_is_removed_whole(client, user):
    client.shell("mkdir many; cd many; seq 1500 | xargs touch; cd ..; find many -delete")
    assert not user.path("many").exists()


def test_names_and_attributes_reach_the_host(client, user):
    client.shell("""
        umask 002; mkdir -p a/b; cd a/b; mv ../../a ../../c; echo data >file
        ln file hard; test "$(stat -c '%h %i' file)" = "2 $(stat -c %i hard)"
        ln file gone; rm gone; truncate -s 2 file; chmod 640 file; touch -d @1000 file
        ln -s /etc/passwd soft; touch -h -d @2000 soft; test "$(readlink soft)" = /etc/passwd""")
    status = user.path("c/b/hard").stat()
    assert (status.st_mode, status.st_nlink, status.st_mtime) == (0o100640, 2, 1000)
    assert user.path("c/b/hard").read_text() == "da"
    assert user.path("c/b/soft").lstat().st_mtime == 2000
    assert user.path("c").stat().st_mode == 0o40775


def test_open_files_behave(client, user):
    client.python("""
        fd = os.open("gone", os.O_RDWR | os.O_CREAT, 0o400)
        os.unlink("gone")
        os.write(fd, b"still here")
        os.ftruncate(fd, 5)
        os.fchmod(fd, 0o600)
        assert (os.fstat(fd).st_nlink, os.pread(fd, 99, 0)) == (0, b"still")

        fd = os.open("mapped", os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.posix_fallocate(fd, 0, 3 << 20)
        with mmap.mmap(fd, 0) as memory:
            memory[:] = b"abc" * (1 << 20)
        os.write(fd, b"end")
        os.fsync(fd)
        os.fsync(os.open(".", os.O_RDONLY))
        assert os.lseek(fd, 0, os.SEEK_HOLE) == (3 << 20) + 3
        fcntl.flock(fd, fcntl.LOCK_EX)
        assert code(fcntl.flock, open("mapped"), fcntl.LOCK_EX | fcntl.LOCK_NB) == "EAGAIN"
        """)
    assert user.path("mapped").read_bytes() == b"abc" * (1 << 20) + b"end"
    assert os.statvfs(client.path(".")).f_blocks == os.statvfs(user.workspace).f_blocks


def test_sockets_and_fifos_work_within_the_client(client):
    assert client.python("""
        server, peer = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind("/tmp/socket")
        server.listen()
        peer.connect("/tmp/socket")
        peer.send(b"socket")
        os.mkfifo("fifo")
        fifo = os.open("fifo", os.O_RDWR)
        os.unlink("fifo")
        os.write(fifo, b"fifo")
        print(server.accept()[0].recv(9), os.read(fifo, 9), stat.S_ISFIFO(os.fstat(fifo).st_mode))
        """) == "b'socket' b'fifo' True\n"


def test_the_hosts_edits_are_seen(client, user):
    seen = client.path("file")
    for text in ("short", "a good deal longer", "just as long again", ""):
        user.write("file", text)
        assert seen.read_text() == text
    user.write("new", "replaced").rename(user.path("file"))
    eventually(lambda: seen.read_text() == "replaced", lambda: "the replacement")
    assert not client.path("late").exists()
    user.write("late", "here")
    eventually(client.path("late").exists, lambda: "the new file")


def test_appending_keeps_what_the_host_appended(client, user):
    with user.write("log", "").open("ab", 0) as host, client.path("log").open("ab", 0) as guest:
        for file, text in ((guest, b"1"), (host, b"2"), (guest, b"3")):
            file.write(text)
    assert user.path("log").read_text() == "123"


def test_the_sandboxs_view_holds(client, user):
    user.write("~/private", "unseen")
    assert client.python("""
        print(code(open, os.path.expanduser("~/private")),
              code(open, os.path.expanduser("~/bin/fuse_relay"), "w"),
              code(os.rename, os.getcwd(), "/tmp/moved"))
        """) == "ENOENT EROFS EXDEV\n"
    for path in ("/proc/self/mem", "/proc/1", "/sys/kernel"):
        with pytest.raises(OSError) as refusal:
            client.path(path).stat()
        assert refusal.value.errno == errno.EACCES
    inodes = [client.path(path).stat().st_ino for path in ("/", "/proc", "/sys", "/usr", ".")]
    assert len(set(inodes)) == len(inodes)


def test_an_ephemeral_workspace_survives_its_files_being_copied_up(serve, user):
    for name in ("a", "b", "c", "d"):
        user.write(f"deep/down/{name}", name)
    assert serve("--ephemeral").shell("""
        cd deep/down; cat a b c d; exec 3<a
        echo 1 >>a; chmod 600 b; mv c e; ln d f; touch new
        sleep 1.1; cat a b e f; ls; stat -c %s - <&3""") == "abcda1\nbcda\nb\nd\ne\nf\nnew\n3\n"
    assert user.path("deep/down/a").read_text() == "a"


def test_the_broker_decides_each_open_of_a_brokered_or_hydrated_file(serve, exeat, user):
    rows, key = user.write("~/data/a.csv", "rows"), user.write("~/data/b.key", "key")
    file = {"path": "~/token", "template": "{{secret}}", "hydrate": True}
    secret = {"from": {"env": "TOKEN"}, "files": [file], "max_uses": 2}
    policy = exeat.policy(files={"brokered": [f"{rows.parent}/*.csv"]}, secrets={"TOKEN": secret})
    client = serve(*policy, env={"TOKEN": "the real value"})
    assert client.python(f"print(open('{rows}').read(), code(open, '{key}'))") == "rows EACCES\n"
    with client.path("~/token").open() as held:
        assert held.read() == client.shell("cat ~/token") == "the real value"
        with pytest.raises(PermissionError):
            client.path("~/token").read_text()
