"""What --vm does before it needs KVM: its refusals, and the boot image.

A named kernel is prepared first, so these runs build its image and then stop for want of KVM.
"""
import os
import platform
import re
import stat
import struct
import subprocess

import pytest

from checks import FAILURE
from world import faults, kernel

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64",
                                reason="NOT TESTED: --vm, which is for x86-64")

RELEASE = "6.1.0-test"
PACKERS = {"gz": ["gzip"], "xz": ["xz", "--check=crc32"], "zst": ["zstd"], "lz4": ["lz4", "-l"]}
DEPENDENCIES = {"virtio": [], "virtio_ring": [], "virtio_pci": ["virtio_ring", "virtio"],
                "virtio_console": ["virtio_ring", "virtio"], "fuse": [],
                "virtiofs": ["fuse", "virtio_ring", "virtio"], "failover": [],
                "net_failover": ["failover"], "virtio_net": ["net_failover", "failover"],
                "virtio-rng": [], "virtio_pci_unneeded": []}
LOAD_ORDER = ["virtio", "virtio_ring", "virtio_pci", "virtio_console", "fuse", "virtiofs",
              "failover", "net_failover", "virtio_net", "virtio-rng"]
RELOCATABLE, EXECUTABLE, X86_64, AARCH64 = 1, 2, 62, 183


def elf(kind, body, machine=X86_64):
    return (b"\x7fELF".ljust(16, b"\0") + struct.pack("<HH", kind, machine)).ljust(64, b"\0") + body


VMLINUX = elf(EXECUTABLE, b"Linux version %s \0Linux version " + RELEASE.encode() + b" (x)"
              + bytes(range(256)) * 40000)


def module(name):
    return elf(RELOCATABLE, name.encode())


def pack(suffix, data):
    return subprocess.run([*PACKERS[suffix], "-1c"], input=data, capture_output=True,
                          check=True).stdout


def bzimage(payload, release=RELEASE):
    setup = bytearray(2048)
    setup[0x1f1] = 3
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", 0x20f)
    struct.pack_into("<H", setup, 0x20e, 0x200)
    struct.pack_into("<H", setup, 0x236, 1)
    struct.pack_into("<II", setup, 0x248, 16, len(payload))
    struct.pack_into("100s", setup, 0x400, f"{release} (x)".encode())
    return bytes(setup) + bytes(16) + payload + b"the decompressor"


def packed_kernel(suffix):
    return bzimage(pack(suffix, VMLINUX) + struct.pack("<I", len(VMLINUX)))


def install(user, image=VMLINUX, suffix=None, built_in=(), absent=()):
    """As a distribution's package would, but in the home."""
    def file(name):
        return f"kernel/{name}.ko" + (f".{suffix}" if suffix else "")

    directory = f"~/root/lib/modules/{RELEASE}"
    loadable = [name for name in DEPENDENCIES if name not in (*built_in, *absent)]
    for name in loadable:
        user.write(f"{directory}/{file(name)}",
                   pack(suffix, module(name)) if suffix else module(name))
    user.write(f"{directory}/modules.builtin", "".join(f"kernel/{name}.ko\n" for name in built_in))
    user.write(f"{directory}/modules.dep", "".join(
        f"{file(name)}:" + "".join(f" {file(need)}" for need in DEPENDENCIES[name]
                                   if need in loadable) + "\n" for name in reversed(loadable)))
    return user.write("~/root/boot/vmlinuz", image)


def start(exeat, *flags, **options):
    return exeat.start("run", "--vm", *flags, "--", "touch", "ran", via=faults.no_kvm(), **options)


def refusal(exeat, *flags, **options):
    run = start(exeat, *flags, **options)
    assert run.status == FAILURE and not exeat.user.path("ran").exists(), run
    return run.stderr


def prepare(exeat, path):
    assert "/dev/kvm" in refusal(exeat, "--kernel", path)


def cached(user, kind):
    return sorted(user.path("~/.cache/exeat").glob(f"*.{kind}"))


def unpacked_modules(user):
    (archive,) = cached(user, "initramfs")
    place = user.mkdir("~/unpacked")
    subprocess.run(["cpio", "-id", "--quiet", "init", "modules/*"], cwd=place, check=True,
                   input=archive.read_bytes())
    assert (place / "init").read_bytes().startswith(b"\x7fELF")
    return {path.name.split("-", 1)[1]: path.read_bytes()
            for path in sorted(place.glob("modules/*"))}


def test_without_kvm_nothing_runs_and_doctor_agrees(exeat):
    cause = refusal(exeat).removeprefix("exeat: --vm: ")
    assert "/dev/kvm" in cause and "load kvm_intel or kvm_amd" in cause
    assert f"weaker  --vm: KVM        {cause}" in exeat("doctor", via=faults.no_kvm()).succeeded()


@pytest.mark.parametrize("name, sections", {
    "a rule's programs": {"network": {"allow": [{"host": "a.test", "programs": ["/bin/sh"]}]}},
    "network.sockets": {"network": {"sockets": ["/run/a.sock"]}},
    "ssh_agent": {"network": {"allow": ["a.test:22"]}, "ssh_agent": {"hosts": ["a.test"]}},
    "limits.memory": {"limits": {"memory": "127M"}},
}.items())
def test_what_cannot_hold_in_a_guest_is_refused_by_name(exeat, name, sections):
    said = refusal(exeat, *exeat.policy(**sections))
    assert said.startswith(f"exeat: {name} ") and "or run without --vm" in said


@pytest.mark.parametrize("flags, complaint", [
    (["--kernel", "k"], "need --vm"), (["--kernel-args", "quiet"], "need --vm"),
    (["--boot-timeout", "1s"], "need --vm"), (["--vm", "--tap", "tap0"], "give only one"),
    (["--vm", "--boot-timeout", "soon"], "write a duration"),
    (["--vm", "--boot-timeout", "0s"], "write a duration"),
])
def test_flags_that_make_no_sense_are_errors(exeat, flags, complaint):
    run = exeat("run", *flags, "--", "true")
    assert run.status == FAILURE and complaint in run.stderr


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_bzimage_is_unpacked(exeat, user, suffix):
    prepare(exeat, install(user, packed_kernel(suffix)))
    assert [path.read_bytes() for path in cached(user, "kernel")] == [VMLINUX]


def test_a_bzimage_of_another_compression_is_left_to_unpack_itself(exeat, user):
    image = bzimage(b"BZh91AY&SY")
    prepare(exeat, install(user, image))
    assert [path.read_bytes() for path in cached(user, "kernel")] == [image]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_kernel_is_refused(exeat, user, suffix):
    whole = pack(suffix, VMLINUX)
    path = install(user, bzimage(whole[:len(whole) // 2]))
    assert "damaged or cut short" in refusal(exeat, "--kernel", path)
    assert not cached(user, "kernel")


@pytest.mark.parametrize("suffix", [None, "gz", "xz", "zst"])
def test_modules_are_unpacked_in_the_order_of_their_dependencies(exeat, user, suffix):
    prepare(exeat, install(user, suffix=suffix))
    assert list(unpacked_modules(user).items()) == [(name, module(name)) for name in LOAD_ORDER]


def test_built_in_and_optional_modules_are_not_missed(exeat, user):
    prepare(exeat, install(user, built_in=LOAD_ORDER[:3], absent=["virtio-rng"]))
    assert list(unpacked_modules(user)) == LOAD_ORDER[3:-1]


def test_a_kernel_with_everything_built_in_needs_no_modules(exeat, user):
    user.write("vmlinux", VMLINUX + b"virtiofs\0")
    prepare(exeat, "vmlinux")
    assert unpacked_modules(user) == {}


@pytest.mark.skipif(not kernel.is_installed(), reason=f"NOT TESTED: {kernel.MISSING}")
def test_debians_kernel_is_prepared(exeat, user):
    stock = kernel.Kernel()
    prepare(exeat, stock.image)
    assert f"Linux version {stock.release} ".encode() in cached(user, "kernel")[0].read_bytes()
    names = list(unpacked_modules(user))
    assert names.index("fuse") < names.index("virtiofs")


@pytest.mark.parametrize("image, complaint", [
    (b"", "not Linux for x86-64"), (b"#!/bin/sh\n" * 200, "not Linux for x86-64"),
    (elf(EXECUTABLE, b"Linux version 6.1 ", AARCH64), "not Linux for x86-64"),
    (bzimage(b"x", release="6/../../etc"), "not Linux for x86-64"),
    (bzimage(bytes(100))[:2100], "it is cut short"),
    (VMLINUX, f"its modules are not in /lib/modules/{RELEASE}"),
], ids=["empty", "text", "arm", "path", "short", "alone"])
def test_an_unusable_kernel_is_explained(exeat, user, image, complaint):
    assert complaint in refusal(exeat, "--kernel", user.write("~/kernel", image))


def test_a_kernel_that_cannot_be_read_is_explained(exeat, user):
    path = user.write("~/vmlinuz", VMLINUX, mode=0)
    assert f"`chmod a+r {path}`" in refusal(exeat, "--kernel", path)
    assert "No such file" in refusal(exeat, "--kernel", "missing")
    user.run("mkfifo", "fifo")
    assert "not a regular file" in refusal(exeat, "--kernel", "fifo")


def test_a_missing_driver_is_named(exeat, user):
    assert "CONFIG_VIRTIO_FS" in refusal(exeat, "--kernel", install(user, absent=["virtiofs"]))


def test_an_index_cannot_bring_another_file_to_the_guest(exeat, user):
    path, key = install(user), user.write("~/.ssh/id", "private")
    index = user.path(f"~/root/lib/modules/{RELEASE}/modules.dep")
    index.write_text(index.read_text().replace("virtiofs.ko:", f"virtiofs.ko: {key}"))
    assert f"{key} is not a kernel module" in refusal(exeat, "--kernel", path)


def test_a_module_cannot_unpack_without_end(exeat, user):
    path = install(user)
    user.write(f"~/root/lib/modules/{RELEASE}/kernel/fuse.ko", pack("zst", bytes(65 << 20)))
    assert "unpacks to more than" in refusal(exeat, "--kernel", path)


def test_runs_at_once_share_one_image_that_later_runs_reuse(exeat, user):
    path = install(user, packed_kernel("xz"))
    for run in [start(exeat, "--kernel", path) for _ in range(4)]:
        assert "/dev/kvm" in run.finished().stderr
    cache = user.path("~/.cache/exeat")
    built = {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(cache)}
    assert len(built) == 2 and cached(user, "kernel")[0].read_bytes() == VMLINUX
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    prepare(exeat, path)
    assert {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(cache)} == built


def test_a_changed_kernel_gets_a_new_image_and_only_three_are_kept(exeat, user):
    for version in b"12345":
        prepare(exeat, install(user, VMLINUX + bytes([version])))
    assert sorted(path.read_bytes()[-1:] for path in cached(user, "kernel")) == [b"3", b"4", b"5"]
    assert len(cached(user, "initramfs")) == 3


def test_a_cache_that_cannot_be_written_is_explained(exeat, user):
    assert "set XDG_CACHE_HOME" in refusal(exeat, "--kernel", install(user),
                                           env={"XDG_CACHE_HOME": "/proc/cache"})


@pytest.mark.parametrize("existed", [False, True])
def test_no_workload_can_plant_an_image(exeat, user, existed):
    if existed:
        user.mkdir("~/.cache/exeat")
    exeat("run", "--write", user.home, "--", "sh", "-c", """
        mkdir -p ~/.cache/other ~/.cache/exeat; touch ~/.cache/exeat/planted
        mv ~/.cache/exeat ~/.cache/aside; mv ~/.cache ~/aside; true""").succeeded()
    assert sorted(os.listdir(user.path("~/.cache"))) == ["exeat", "other"]
    assert not os.listdir(user.path("~/.cache/exeat"))


def test_doctor_judges_kvm_by_the_figure_that_it_gives(root_exeat):
    report = root_exeat("doctor").stdout
    if not (figure := re.search(r"takes ([0-9.]+) times as long", report)):
        pytest.skip("NOT TESTED: doctor's measure of KVM, which this machine lacks")
    assert ("too slow to boot Linux" in report) == (float(figure[1]) > 20)
