"""Statuses, signals, standard streams and descendants."""
import random
import signal

import pytest

from checks import FAILURE

LINGERING = "setsid sleep 600 & (trap '' TERM HUP; sleep 600) & echo ready; "


@pytest.mark.parametrize("status", [0, 1, 7, 255])
def test_the_workloads_status_is_passed_on(exeat, status):
    run = exeat("run", "--", "sh", "-c", f"exit {status}")
    assert (run.status, run.stdout, run.stderr) == (status, "", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_death_by_a_signal_is_128_plus_the_signal(exeat, number):
    assert exeat("run", "--", "sh", "-c", f"kill -{int(number)} $$").status == 128 + number


@pytest.mark.parametrize("command, status", [
    ("no-such-program", 127), ("./missing", 127), ("./data", 126), ("/usr", 126),
])
def test_a_command_that_cannot_run_gives_a_shells_status(exeat, user, command, status):
    user.write("data", "not a program")
    run = exeat("run", "--", command)
    assert run.status == status
    assert command in run.stderr


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "WINCH"])
def test_a_trapped_signal_is_delivered_and_survived_with_the_network_intact(world, exeat, name):
    world.web("ok.test")
    run = exeat.start("run", "-a", "ok.test", "--", "sh", "-c", f"""
        trap 'curl -sS https://ok.test/; exit 3' {name}
        echo ready
        while :; do sleep 0.05 & wait $!; done""")
    run.await_output("ready")
    run.signal(signal.Signals[f"SIG{name}"])
    assert (run.status, run.stdout) == (3, "ready\nhello\n")


def test_ctrl_c_to_the_whole_process_group_spares_the_gate(world, exeat, user):
    world.web("ok.test")
    run = exeat.start("run", "-a", "ok.test", "--", "python3", "-c", """if True:
        import signal, urllib.request
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("ready", flush=True)
        signal.sigwait([signal.SIGINT])
        print(urllib.request.urlopen("http://ok.test/").status)""")
    run.await_output("ready")
    user.run("sh", "-c", f"kill -INT -{run.pid}")
    assert run.succeeded() == "ready\n200\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_untrapped_signal_ends_the_workload(exeat, number):
    run = exeat.start("run", "--", "sh", "-c", "echo ready; exec sleep 600")
    run.await_output("ready")
    run.signal(number)
    assert run.status == 128 + number


def test_the_workload_inherits_no_blocked_or_ignored_signals_from_exeat(exeat, user):
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert exeat("run", "--", *command).succeeded() == user.run(*command)


def test_a_caller_that_ignores_sigchld_still_gets_the_status(exeat):
    run = exeat("run", "--", "sh", "-c", "exit 7", under=["env", "--ignore-signal=CHLD"])
    assert run.status == 7


def test_no_descendant_outlives_the_workload(exeat):
    box = exeat.sandbox()
    box.output("sh", "-c", f"exec >/dev/null 2>&1; {LINGERING}")
    descendants = box.process.descendants()
    assert len(descendants) >= 5
    box.finish()
    assert [task.pid for task in descendants if not task.ends(within=0)] == []


@pytest.mark.parametrize("victim", ["broker", "gate", "init"])
def test_killing_any_of_exeats_processes_ends_all_the_rest(exeat, victim):
    box = exeat.sandbox()
    box.output("sh", "-c", f"exec >/dev/null 2>&1; {LINGERING}")
    descendants = box.process.descendants()
    box.tasks()[victim].signal(signal.SIGKILL)
    assert box.await_status() in {"broker": [-signal.SIGKILL], "gate": [FAILURE],
                                  "init": [FAILURE, 128 + signal.SIGKILL]}[victim]
    assert [task.pid for task in descendants if not task.ends()] == []


def test_init_reaps_orphans_and_ignores_their_status(exeat):
    run = exeat("run", "--", "sh", "-c", """
        orphan=$(sh -c 'sh -c "exit 9" & echo $!')
        while test -e /proc/$orphan; do sleep 0.01; done""")
    assert run.status == 0


def test_the_workload_cannot_kill_init(exeat):
    box = exeat.sandbox()
    box.run("sh", "-c", "kill -KILL 1")
    assert box.read("/proc/1/comm") == "exeat-init\n"


def test_piped_streams_are_byte_exact_and_kept_apart(exeat):
    data = random.Random(1).randbytes(1 << 20)
    run = exeat("run", "--", "sh", "-c", "cat; echo aside >&2", stdin=data,
                under=["sh", "-c", 'cat | "$@" | cat', "-"])
    assert (run.output, run.stderr) == (data, "aside\n")


def test_closed_standard_streams_are_not_mistaken_for_exeats_own_files(exeat, user):
    run = exeat("run", "--audit", "../log", "--", "sh", "-c",
                "echo forged; echo forged >&2; getent hosts no.test; exit 7",
                under=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"])
    assert run.status == 7
    exeat("log", "verify", "../log").succeeded()
