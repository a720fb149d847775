"""--tap without a guest: the flag, the devices, and what a monitor may do with them."""
import os

import pytest

from checks import FAILURE, assert_echoes, assert_refused
from guest_checks import GATEWAY, GUEST
from world.files import TUN

pytestmark = pytest.mark.skipif(not TUN.exists(), reason=f"NOT TESTED: there is no {TUN}")

ATTACH = """
import fcntl, os, struct, sys
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454ca, 0x0002, 0x1000
tap = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", sys.argv[1].encode(), IFF_TAP | IFF_NO_PI))
"""
# Asks for the gateway from each address in turn, then waits for the answer to the last.
ASK_FOR_GATEWAY = ATTACH + f"""
import select, socket
mine = bytes.fromhex("020000000009")
senders = [socket.inet_aton(address) for address in sys.argv[2:]]
while True:
    for sender in senders:
        os.write(tap, b"\\xff" * 6 + mine + bytes.fromhex("08060001080006040001") + mine + sender
                 + bytes(6) + socket.inet_aton("{GATEWAY}"))
    while select.select([tap], [], [], 0.1)[0]:
        if os.read(tap, 2048)[38:42] == senders[-1]:
            sys.exit(print(open("/proc/net/arp").read()))
"""


def with_own_tun(script):
    if os.geteuid() != 0:
        pytest.skip("NOT TESTED: making device nodes needs root")
    return ["unshare", "--mount", "sh", "-ec",
            f'mount -t tmpfs -o mode=755 tmpfs {TUN.parent}; {script}; exec "$@"', "-"]


def test_a_monitor_attaches_to_its_tap_and_can_make_no_other(exeat):
    box = exeat.sandbox("--tap", "vm.net-0")
    assert "CapEff:\t0000000000000000" in box.read("/proc/self/status")
    for _ in range(2):
        box.output("python3", "-c", ATTACH, "vm.net-0")
    assert "PermissionError" in box.run("python3", "-c", ATTACH, "other").stderr


def test_the_devices_are_there_only_with_the_flag(exeat):
    assert not {"net", "kvm"} & set(exeat.sandbox().listdir("/dev"))
    box = exeat.sandbox("--tap", "tap0")
    assert box.listdir("/dev/net") == ["tun"]
    assert ("kvm" in box.listdir("/dev")) == os.path.exists("/dev/kvm")


def test_the_monitor_itself_is_policed_like_any_workload(world, exeat):
    world.tcp("db.test", 5432)
    world.tcp("db.test", 5433)
    box = exeat.sandbox("--tap", "tap0", "--allow", "db.test:5432")
    assert_refused(box, "db.test", 5433)
    box.log.denial("port-not-allowed", host="db.test", port=5433)
    world.assert_nothing_left_the_host()
    assert_echoes(box, "db.test", 5432)


def test_a_guest_cannot_fill_the_table_of_neighbours(exeat):
    strangers = [f"198.51.100.{number}" for number in range(1, 20)]
    table = exeat.sandbox("--tap", "tap0").output("python3", "-c", ASK_FOR_GATEWAY, "tap0",
                                                  *strangers, GUEST)
    assert [line.split()[0] for line in table.strip().splitlines()[1:]] == [GUEST]


@pytest.mark.parametrize("name", ["", "a/b", "tap%d", "..", "-x", "sixteen-letters-", "lo", "eth0",
                                  "all"])
def test_a_bad_name_is_refused(exeat, name):
    run = exeat("run", f"--tap={name}", "--", "true")
    assert run.status == FAILURE
    assert f"--tap '{name}': " in run.stderr and "tap0" in run.stderr


def test_programs_is_refused_by_name(exeat):
    policy = exeat.policy(network={"allow": [{"host": "ok.test", "programs": ["/usr/bin/curl"]}]})
    run = exeat("run", "--tap", "tap0", *policy, "--", "true")
    assert run.status == FAILURE and "`programs` cannot hold with --tap" in run.stderr
    assert exeat("run", *policy, "--", "true").status == 0


def test_a_reload_cannot_bring_programs_in(exeat, user):
    policy = exeat.policy(network={"allow": ["ok.test"]})
    exeat.sandbox("--tap", "tap0", "--name", "box", *policy)
    exeat("reload", "box").succeeded()
    user.write(policy[1], "network: {allow: [{host: ok.test, programs: [/usr/bin/curl]}]}")
    assert "programs cannot hold for a virtual machine" in exeat("reload", "box").finished().stderr


@pytest.mark.parametrize("mode, remedy", [(0o600, f"chmod 666 {TUN}"), (None, "modprobe tun")])
def test_an_unusable_device_stops_the_launch_with_the_remedy(exeat, mode, remedy):
    device = TUN.stat().st_rdev
    script = f"mknod -m {mode:o} {TUN} c {os.major(device)} {os.minor(device)}" if mode else ":"
    run = exeat("run", "--tap", "tap0", "--", "touch", "ran", via=with_own_tun(script))
    assert run.status == FAILURE and not exeat.user.path("ran").exists()
    assert f"cannot open {TUN}" in run.stderr and remedy in run.stderr, run.stderr
    assert "AppArmor" not in run.stderr
