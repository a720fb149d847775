"""While exeat is suspended its guard sleeps, so nothing in the sandbox may run."""
import signal

import pytest

from world import eventually
from world.guest import PYTHON
from world.terminals import Tmux

TIMED_OUT = 124
# The timer continues the process, whoever has stopped it.
WAKES_ITSELF = """
import ctypes, os, signal, struct, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert libc.timer_create(1, struct.pack("Qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, struct.pack("4q", 0, 10**8, 0, 10**8), None) == 0
print("ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.01)
open(".git/commondir", "w").write("../elsewhere")
open("written", "w")
time.sleep(600)
"""


def is_stopped(task):
    return task.fields()["State"].startswith("T")


def pause(run):
    run.signal(signal.SIGTSTP)
    eventually(lambda: is_stopped(run), lambda: "exeat to stop")


def suspend(run):
    run.await_output("ready")
    pause(run)


def named(process, name):
    return eventually(lambda: [task for task in process.descendants() if task.name == name],
                      lambda: f"a process called {name}")[0]


def test_a_workload_that_stops_itself_takes_its_other_processes_along(exeat, user):
    user.write("job", """
        setsid sh -c 'touch started; until [ -e go ]; do sleep 0.02; done; touch done' &
        until [ -e started ]; do sleep 0.02; done
        kill -STOP $$; wait; echo ended$((6*7))""")
    tmux = Tmux(exeat)
    tmux.enter("exeat run sh job")
    tmux.see("Stopped")
    inside = named(tmux.server, "exeat-init").descendants()
    assert len(inside) >= 2 and all(task.fields()["State"][0] in "TDZ" for task in inside)
    user.write("go", "")
    tmux.enter("fg")
    tmux.see("ended42")
    assert user.path("done").exists()


def test_all_stop_and_continue_with_exeat_but_for_those_that_were_stopped_before(exeat):
    run = exeat.start("run", "sh", "-c", """
        setsid tail -f /dev/null &
        setsid sh -c 'kill -STOP $$' &
        until grep -q stopped /proc/$!/status; do :; done
        trap '' TSTP; echo ready; exec sleep 600""")
    run.await_output("ready")
    others = [named(run, "tail"), named(run, "sleep")]
    suspend(run)
    assert all(map(is_stopped, others))
    run.signal(signal.SIGCONT)
    eventually(lambda: not any(map(is_stopped, others)), lambda: "them to continue")
    assert is_stopped(named(run, "sh"))


def test_a_process_that_continues_itself_wakes_the_guard(exeat, user):
    user.run("git", "init", "-q")
    run = exeat.start("run", PYTHON, "-c", WAKES_ITSELF)
    suspend(run)
    user.write("go", "")
    eventually(user.path("written").exists, lambda: "the workload to write")
    eventually(lambda: user.path(".git/commondir").read_text() == ".\n", lambda: "the guard")
    eventually(lambda: is_stopped(run), lambda: "exeat to stop again")


@pytest.mark.parametrize("script", [WAKES_ITSELF, "print('ready', flush=True); input()"],
                         ids=["restless", "still"])
def test_the_time_limit_ends_a_suspended_sandbox(exeat, script):
    run = exeat.start("run", *exeat.policy(limits={"time": "2s"}), "sh", "-c",
                      'sleep 600 | "$@"', "-", PYTHON, "-c", script)
    eventually(lambda: run.stdout or run.ends(0), lambda: "the workload to start")
    run.signal(signal.SIGTSTP)
    assert run.status == TIMED_OUT


@pytest.mark.parametrize("words, status", [
    (["exec", "box", "-t", "1s", "touch", "late"], 125), (["stop", "box"], 1),
    (["allow", "box", "late.test"], 1)])
def test_an_order_to_a_suspended_run_fails_and_is_void(exeat, user, words, status):
    box = exeat.sandbox("--name", "box")
    pause(box.process)
    order = exeat(*words)
    assert order.status == status
    assert f"suspended; continue it with fg, or kill -CONT {box.process.pid}" in order.stderr
    box.process.signal(signal.SIGCONT)
    exeat("exec", "box", "true").succeeded()
    assert not user.path("late").exists() and "late.test" not in box.log.text


def test_an_order_whose_sender_has_given_up_is_void(exeat, user):
    box = exeat.sandbox("--name", "box")
    pause(box.process)
    order = user.start("curl", "-m", "0.5", "--unix-socket",
                       user.path("~/.local/state/exeat/run/box.sock"), "http://exeat/v1/allow",
                       "-d", '{"rule": "late.test"}')
    assert order.status == 28
    box.process.signal(signal.SIGCONT)
    exeat("allow", "box", "timely.test").succeeded()
    assert "timely.test" in box.log.text and "late.test" not in box.log.text


def test_exec_can_be_ended_while_its_run_is_suspended(exeat):
    box = exeat.sandbox("--name", "box")
    command = exeat.start("exec", "box", "sh", "-c", "echo ready; exec sleep 600")
    command.await_output("ready")
    sleeper = named(box.process, "sleep")
    pause(box.process)
    command.signal(signal.SIGTERM)
    assert command.status == 125 and "suspended" in command.stderr
    box.process.signal(signal.SIGCONT)
    eventually(lambda: sleeper.pid not in [task.pid for task in box.process.descendants()],
               lambda: "the command to end")
