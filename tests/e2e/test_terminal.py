"""The workload's own terminal, seen from a bare pty."""
import os
import random
import signal
import termios

import pytest

from checks import FAILURE
from world import AuditLog, eventually
from world.terminals import Pty

WAITING = ["sh", "-c", "echo ready; exec sleep 600"]


@pytest.fixture
def pty(user):
    return Pty(user)


def test_the_workload_controls_a_pty_of_the_sandboxs_own(exeat, pty):
    run = pty.start(exeat, "run", "--", "python3", "-c", """if True:
        import os
        print(*map(os.ttyname, range(3)), os.tcgetpgrp(os.open("/dev/tty", 0)) == os.getpgrp())
        print(os.fstat(0).st_dev, "end")""")
    assert pty.read_until(b"\r\n") == b"/dev/pts/0 /dev/pts/0 /dev/pts/0 True"
    assert int(pty.read_until(b" end")) != os.fstat(pty.slave).st_dev
    assert run.status == 0


def test_no_process_in_the_sandbox_holds_the_users_terminal(root_exeat):
    pty = Pty(root_exeat.user)
    run = pty.start(root_exeat, "run", "--", *WAITING)
    pty.read_until(b"ready")
    inside = [task for task in run.descendants() if task.name != "exeat-gate"]
    held = {fd.stat().st_dev for task in inside for fd in (task.proc / "fd").iterdir()
            if fd.is_char_device()}
    assert len(inside) == 2 and held and os.fstat(pty.slave).st_dev not in held


@pytest.mark.parametrize("controlling", [True, False])
def test_typing_is_edited_and_echoed_once(exeat, pty, controlling):
    run = pty.start(exeat, "run", "--", "sh", "-c", 'echo ready; read a; echo "<$a>"; cat',
                    controlling=controlling)
    pty.read_until(b"ready\r\n")
    pty.type(b"ax\x7fb\r")
    assert pty.read_until(b"<ab>\r\n") == b"ax\b \bb\r\n"
    pty.type(b"\x04")
    assert run.status == 0


def test_a_terminal_that_cannot_be_reopened_works_too(exeat, pty):
    os.fchmod(pty.slave, 0)
    run = pty.start(exeat, "run", "--", "sh", "-c", 'echo ready; read a; echo "<$a>"',
                    controlling=False)
    pty.read_until(b"ready")
    pty.type(b"word\r")
    pty.read_until(b"<word>")
    assert run.status == 0 and os.get_blocking(pty.slave)


def test_the_size_and_modes_are_inherited_and_a_resize_is_passed_on(exeat, pty):
    modes = pty.modes
    modes[6][termios.VERASE] = b"\x08"
    termios.tcsetattr(pty.slave, termios.TCSANOW, modes)
    pty.start(exeat, "run", "--", "sh", "-c",
              "trap 'stty size' WINCH; stty -a; echo ready; while :; do sleep 0.05; done")
    before = pty.read_until(b"ready")
    assert b"rows 24; columns 80" in before and b"erase = ^H" in before
    pty.resize(50, 132)
    pty.read_until(b"50 132")


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "dead gate"])
def test_the_modes_are_restored_however_the_run_ends(exeat, pty, ending):
    before = pty.modes
    run = pty.start(exeat, "run", "--", "sh", "-c", "stty -echo; echo ready; exec sleep 600")
    pty.read_until(b"ready")
    assert pty.modes != before
    if ending == "ctrl-c":
        pty.type(b"\x03")
    elif ending == "sigterm":
        run.signal(signal.SIGTERM)
    else:
        next(task for task in run.descendants() if task.name == "exeat-gate").signal(signal.SIGKILL)
    assert run.status == {"ctrl-c": 130, "sigterm": 143, "dead gate": FAILURE}[ending]
    assert pty.modes == before


def test_the_modes_are_restored_when_the_broker_cannot_go_on(exeat, user, pty):
    """It needs a new descriptor to announce its first denial."""
    before = pty.modes
    run = pty.start(exeat, "run", "--", "python3", "-c",
                    "import socket; input('ready'); socket.gethostbyname('no.test'); input()")
    pty.read_until(b"ready")
    user.run("prlimit", f"--pid={run.pid}", "--nofile=3")
    pty.type(b"\r")
    pty.read_until(b"exeat: cannot create an eventfd")
    assert (run.status, pty.modes) == (FAILURE, before)


def test_the_modes_are_restored_when_the_broker_aborts(exeat, pty):
    before = pty.modes
    run = pty.start(exeat, "run", "--", *WAITING)
    pty.read_until(b"ready")
    run.signal(signal.SIGABRT)
    assert (run.status, pty.modes) == (-signal.SIGABRT, before)


def test_every_byte_passes_both_ways_in_raw_mode_and_none_is_lost_at_exit(exeat, pty):
    data = random.Random(2).randbytes(300_000)
    run = pty.start(exeat, "run", "--", "sh", "-c",
                    f"stty raw -echo; printf ready; head -c {len(data)} >f; cat f; printf the-end")
    pty.read_until(b"ready")
    pty.type(data)
    assert pty.read_until(b"the-end") == data
    assert run.status == 0


def test_a_terminal_that_is_not_read_holds_up_the_writer_but_not_the_broker(world, exeat, user,
                                                                            pty):
    world.web("ok.test")
    run = pty.start(exeat, "run", "-a", "ok.test", "--", "sh", "-c", """
        (head -c 4000000 /dev/zero; touch written) &
        while dd if=/dev/zero of=/dev/tty count=1 oflag=nonblock 2>/dev/null; do :; done
        curl -sS -o page http://ok.test/; wait; echo the-end""")
    eventually(lambda: user.path("page").exists(), lambda: "the request")
    assert not user.path("written").exists()
    assert pty.read_until(b"the-end").count(b"\0") >= 4_000_000
    assert run.status == 0


def test_redirected_streams_stay_byte_exact_beside_a_terminal(exeat, user, pty):
    data = random.Random(3).randbytes(1 << 20)
    user.write("in", data)
    before = pty.modes
    run = pty.start(exeat, "run", "--", "sh", "-c",
                    "cat; test -t 2 && echo aside >&2; exec sleep 600", redirect="<in >out")
    assert pty.read_until(b"\n") in (b"aside\r", b"aside\r\r")
    assert user.path("out").read_bytes() == data
    assert pty.modes == before
    pty.type(b"\x03")
    assert run.status == 130


def test_dev_tty_can_be_asked_while_standard_input_is_redirected(exeat, pty):
    run = pty.start(exeat, "run", "--", "python3", "-c",
                    "import getpass; print(getpass.getpass('word: ')[::-1])", redirect="</dev/null")
    pty.read_until(b"word: ")
    pty.type(b"secret\r")
    assert b"secret" not in pty.read_until(b"terces")
    assert run.status == 0


@pytest.mark.parametrize("controlling", [True, False])
def test_a_hang_up_reaches_the_workload(exeat, pty, controlling):
    run = pty.start(exeat, "run", "--", *WAITING, controlling=controlling)
    pty.read_until(b"ready")
    pty.hang_up()
    assert run.status == 128 + signal.SIGHUP


def test_ctrl_z_does_nothing_where_no_shell_could_continue_the_job(exeat, pty):
    run = pty.start(exeat, "run", "--", "sh", "-c", "echo ready; read a; exit $a")
    pty.read_until(b"ready")
    pty.type(b"\x1a")
    pty.read_until(b"^Z")
    pty.type(b"7\r")
    assert run.status == 7


def test_a_denial_is_shown_at_once_on_an_ordinary_screen(exeat, pty):
    pty.start(exeat, "run", "--", "sh", "-c", "getent hosts no.test; sleep 600")
    pty.read_until(b"exeat: denied no.test")
    assert pty.read_until(b"\n").endswith(b"\r")


def test_denials_wait_for_the_exit_of_a_full_screen_program(exeat, user, pty):
    run = pty.start(exeat, "run", "--audit", "../log", "--", "sh", "-c",
                    "stty raw; getent hosts no.test; echo ready; head -c 1; stty sane; echo left")
    shown = pty.read_until(b"ready")
    AuditLog(user.path("../log"), lambda: False).find("dns", host="no.test")
    pty.type(b"q")
    assert b"denied" not in shown + pty.read_until(b"left")
    pty.read_until(b"exeat: denied no.test")
    assert run.status == 0
