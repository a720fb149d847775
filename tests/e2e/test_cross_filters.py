"""The filters that a cross build would make, read by a small interpreter of their own."""
import codecs
import platform
import re
import struct
import subprocess

import pytest
import seccomp

ALLOW, ERRNO = 0x7FFF0000, 0x00050000
ARCHITECTURES = {"x86_64": seccomp.Arch.X86_64, "aarch64": seccomp.Arch.AARCH64}
FIRST_COMMON_CALL, CALLS = 424, 480
LOAD, AND, JUMP, RETURN = 0x20, 0x54, 0x05, 0x06
TESTS = {0x15: int.__eq__, 0x25: int.__gt__, 0x35: int.__ge__}


def verdict(program, architecture, number, argument):
    data = struct.pack("<iIQ6Q", number, architecture & 0xFFFFFFFF, 0, *[argument] * 6)
    value = at = 0
    while True:
        code, if_true, if_false, constant = struct.unpack_from("<HBBI", program, 8 * at)
        at += 1
        if code == RETURN:
            return constant
        if code == LOAD:
            [value] = struct.unpack_from("<I", data, constant)
        elif code == AND:
            value &= constant
        elif code == JUMP:
            at += constant
        else:
            at += if_true if TESTS[code](value, constant) else if_false


def generate(generator, architecture):
    source = subprocess.run([generator, architecture], check=True, capture_output=True).stdout
    return {name: codecs.escape_decode(text)[0]
            for name, text in re.findall(rb'(\w+)_allowlist = { "(.*)"', source)}


@pytest.fixture(params=["notify/allowlist", "proxy/filter"])
def generator(request, exeat_binary):
    path = exeat_binary.parent / request.param / "generate"
    if not path.exists() or platform.machine() not in ARCHITECTURES:
        pytest.skip("NOT TESTED: cross-compiled filters, which need a build on x86-64 or arm64")
    return path


def test_each_call_of_arm64_is_judged_as_on_x86_64(generator):
    x86, arm = ARCHITECTURES.values()
    here, there = (generate(generator, name) for name in ARCHITECTURES)
    assert here and here.keys() == there.keys()
    for name, program in there.items():
        verdicts = set()
        for number in range(CALLS):
            try:
                twin = number if number >= FIRST_COMMON_CALL else seccomp.resolve_syscall(
                    x86, seccomp.resolve_syscall(arm, number).decode())
            except ValueError:
                assert verdict(program, arm, number, 0) != ALLOW
                continue
            for argument in (0, 2, 4):
                verdicts.add(found := verdict(program, arm, number, argument))
                assert found == verdict(here[name], x86, twin, argument), (name, number)
            assert verdict(program, x86, number, 0) != ALLOW
        assert {action & ~0xFFFF for action in verdicts} == {ALLOW, ERRNO}


@pytest.mark.parametrize("architecture", ["s390x", "nonsense"])
def test_another_architecture_is_refused(generator, architecture):
    run = subprocess.run([generator, architecture], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (1, "") and architecture in run.stderr
