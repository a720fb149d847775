"""What the workload and the gate are left with, seen through /proc."""
import errno
import os
import socket

import pytest

from checks import CANARY, FAILURE, assert_echoes, with_secret
from world import faults
from world.files import TRUST
from world.http_client import read_to_end

CAPABILITY_SETS = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
SECCOMP_FILTER = "2"


@pytest.fixture(params=["exeat", "root_exeat"], ids=["user", "root"])
def caller(request):
    return request.getfixturevalue(request.param)


def status_inside(box):
    return dict(line.split(":\t", 1) for line in box.read("/proc/self/status").splitlines())


def test_the_workload_has_no_capabilities_and_can_gain_none(caller):
    status = status_inside(caller.sandbox())
    assert [int(status[name], 16) for name in CAPABILITY_SETS] == [0] * 5
    assert status["NoNewPrivs"] == "1"


def test_the_workload_keeps_the_callers_identity(caller):
    box = caller.sandbox()
    assert box.output("sh", "-c", "id -u; id -g") == f"{caller.user.uid}\n{caller.user.gid}\n"
    assert box.output("id", "-un") == caller.user.run("id", "-un")
    box.write("file", "")
    assert caller.user.path("file").stat().st_uid == caller.user.uid


def test_every_namespace_is_new(caller):
    links = [f"/proc/self/ns/{kind}" for kind in "user net mnt pid ipc uts cgroup".split()]
    inside = caller.sandbox().output("readlink", *links).split()
    assert len(inside) == len(links)
    assert set(inside) & set(caller.user.run("readlink", *links).split()) == set()


def test_the_workload_sees_only_its_own_processes(exeat):
    box = exeat.sandbox()
    assert len([entry for entry in box.listdir("/proc") if entry.isdigit()]) == 2


def test_no_descriptor_but_the_standard_three_is_inherited(exeat):
    run = exeat("run", "--", "sh", "-c", "ls /proc/$$/fd", under=["sh", "-c", 'exec "$@" 7<~', "-"])
    assert run.succeeded().split() == ["0", "1", "2"]


def test_init_cannot_be_looked_into(caller):
    box = caller.sandbox()
    for entry in ("environ", "mem"):
        with pytest.raises(PermissionError):
            box.read(f"/proc/1/{entry}")
    assert box.run("readlink", "/proc/1/fd/0", "/proc/1/root").stdout == ""


def test_root_inside_cannot_read_what_only_root_may_read(root_exeat):
    box = root_exeat.sandbox()
    root_exeat.user.run("test", "-s", "/etc/shadow", "-a", "-r", "/etc/shadow")
    assert box.run("cat", "/etc/shadow").stdout == ""
    assert box.run("find", "/etc", "-type", "f", "-size", "+0", "!", "-perm", "-o=r").stdout == ""
    assert "root:" in box.read("/etc/passwd")


def test_a_private_file_among_the_certificates_is_covered(exeat, user):
    key = TRUST / "site.key"
    key.write_text("key")
    user.cleanup.callback(key.unlink)
    os.chown(key, -1, user.gid)
    key.chmod(0o640)
    assert user.run("cat", key) == "key"
    assert exeat("run", "cat", key).stdout == ""


def test_a_private_file_is_covered_even_if_it_cannot_be_told_who_may_read_it(root_exeat):
    fault = faults.failing_call("faccessat2", errno.EIO)
    assert root_exeat("run", "sh", "-c", "cat /etc/shadow; echo ran", under=fault).stdout == "ran\n"


def test_the_sandboxs_own_hosts_file_shows_though_the_hosts_is_private(root_exeat):
    os.chmod("/etc/hosts", 0o600)  # The world's own.
    root_exeat.user.cleanup.callback(os.chmod, "/etc/hosts", 0o644)
    assert "localhost" in root_exeat("run", "cat", "/etc/hosts").succeeded()


@pytest.mark.parametrize("path, remedy", [
    ("/opt/lib:", "the stray colon"), (":/opt/lib", "the stray colon"), ("/opt/lib;new/lib", "it"),
    ("{workspace}/lib", "it"), ("{home}/link", "it")])
def test_a_workload_cannot_leave_a_library_for_the_broker_to_load(exeat, user, path, remedy):
    user.symlink("~/link", user.workspace)
    env = {"LD_LIBRARY_PATH": path.format(workspace=user.workspace, home=user.home)}
    run = exeat("run", "echo", "started", env=env)
    assert (run.status, run.stdout) == (FAILURE, "") and f"remove {remedy};" in run.stderr
    exeat("run", "--read", ".", "true", env=env).succeeded()
    for harmless in "", "/opt/lib:$ORIGIN/../lib":
        exeat("run", "true", env={"LD_LIBRARY_PATH": harmless}).succeeded()


def test_root_inside_cannot_write_the_kernels_settings(root_exeat):
    # Asks, rather than writes, so that a failure changes nothing on this machine.
    probe = ["find", "/proc/sys", "/proc/irq", "/proc/bus", "/proc/sysrq-trigger", "/sys",
             "-maxdepth", "4", "-type", "f", "-writable"]
    assert "/proc/sys/kernel/" in root_exeat.user.start(*probe).finished().stdout
    assert root_exeat.sandbox().run(*probe).stdout == ""


def test_root_has_the_same_network_and_secrets(world, root_exeat):
    origin = world.web("api.test")
    box = with_secret(root_exeat)
    box.output("sh", "-c", 'curl -sS -H "Authorization: $TOKEN" https://api.test/')
    assert origin.requests[0].header("Authorization") == CANARY


def test_the_gate_confines_itself(world, caller):
    world.web("api.test")
    box = with_secret(caller)
    assert box.https("api.test").get().status == 200
    gate = box.tasks()["gate"]
    for thread in os.listdir(gate.proc / "task"):
        status = gate.fields(f"task/{thread}/status")
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", SECCOMP_FILTER)
        assert int(status["Seccomp_filters"]) > int(box.process.fields()["Seccomp_filters"])
        assert int(status["CapPrm"], 16) == 0


@pytest.mark.parametrize("name", ["broker", "gate"])
def test_the_users_other_programs_cannot_read_a_process_that_holds_secrets(exeat, user, name):
    task = with_secret(exeat).tasks()[name]
    assert "Permission denied" in user.start("cat", task.proc / "environ").finished().stderr


def test_the_workload_keeps_the_callers_descriptor_limit(exeat):
    run = exeat("run", "--", "sh", "-c", "ulimit -Sn", under=["prlimit", "--nofile=321:"])
    assert run.succeeded() == "321\n"


def test_connections_stop_at_a_ceiling_and_resume_below_it(world, exeat):
    world.tcp("db.test", 7000)
    box = exeat.sandbox("-a", "db.test:7000", under=["prlimit", "--nofile=256:256"])
    held = []
    with pytest.raises(ConnectionError):
        for _ in range(256):
            sock = box.connect("db.test", 7000)
            sock.sendall(b"a")
            if not sock.recv(1):
                raise ConnectionAbortedError
            held.append(sock)
    assert "connections" in box.log.find("limit")["limit"]
    assert len(held) >= 8
    for sock in held:
        sock.shutdown(socket.SHUT_WR)
        read_to_end(sock)
    box.log.find("close")
    assert_echoes(box, "db.test", 7000)


def test_init_shows_nothing_of_the_launchers_command_line(exeat):
    box = exeat.sandbox("--label", "customer=acme")
    assert box.read("/proc/1/cmdline") == "exeat-init\0"
    assert b"customer=acme" in (box.process.proc / "cmdline").read_bytes()
