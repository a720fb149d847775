"""Job control and real full-screen programs, under bash in tmux.

Markers are computed, as in $((6*7)), so that the echo of a command is not taken for its output.
"""
import pytest

from world import eventually
from world.terminals import PROMPT, Tmux

ASKS = "sh -c 'echo ready$((6*7)); read a; echo \"<$a>\"'"


@pytest.fixture
def tmux(exeat):
    return Tmux(exeat)


def assert_status(tmux, status):
    """Once the prompt is back. It also shows that the shell's terminal is usable."""
    eventually(lambda: tmux.screen.rstrip().endswith(PROMPT), lambda: f"a prompt:\n{tmux.screen}")
    tmux.enter("echo status=$?.")
    tmux.see(f"status={status}.")


def assert_reads_after_fg(tmux):
    tmux.enter("echo resumed$((6*7)); fg")
    tmux.see("resumed42")
    tmux.enter("word")
    tmux.see("<word>")


def test_vim_edits_resizes_suspends_and_saves(tmux, user):
    tmux.enter("exeat run -- vim -u NONE -N notes")
    tmux.see('"notes" [New]')
    tmux.press("ifirst line", "Escape")
    tmux.see("first line")
    tmux.enter(":autocmd VimResized * call setline(2, &columns . ' by ' . &lines)")
    tmux.press("ggA!", "Escape")
    tmux.see("first line!")
    tmux.command("resize-window", "-x", "100", "-y", "30")
    tmux.see("100 by 30")
    tmux.press("C-z")
    tmux.see("Stopped")
    assert "first line" not in tmux.screen
    tmux.command("resize-window", "-x", "90", "-y", "20")
    eventually(lambda: user.run("stty", "-F", tmux.command("display", "-p", "#{pane_tty}").strip(),
                                "size") == "20 90\n", lambda: "tmux to resize its pty")
    tmux.enter("fg")
    tmux.see("90 by 20")
    tmux.enter(":wq")
    assert_status(tmux, 0)
    assert user.path("notes").read_text() == "first line!\n90 by 20\n"


def test_ctrl_c_ends_the_workload_and_the_script_that_started_it(tmux):
    tmux.enter(f"exeat run -- {ASKS}")
    tmux.see("ready42")
    tmux.press("C-c")
    assert_status(tmux, 130)
    tmux.enter(f"sh -c '\"$@\"; exit 5' - exeat run -- {ASKS}")
    tmux.see("ready42", times=2)
    tmux.press("C-c")
    eventually(lambda: tmux.screen.rstrip().endswith(PROMPT), lambda: "a prompt")
    tmux.enter("echo script=$?.")
    tmux.see("script=130.")


@pytest.mark.parametrize("form", ["{}", "sh -c '\"$@\"; exit' - {}", "{} | cat"])
def test_ctrl_z_stops_the_job_and_fg_resumes_it(tmux, form):
    tmux.enter(form.format(f"exeat run -- {ASKS}"))
    tmux.see("ready42")
    tmux.press("C-z")
    tmux.see("Stopped")
    assert_reads_after_fg(tmux)
    assert_status(tmux, 0)


@pytest.mark.parametrize("name", ["STOP", "TSTP"])
def test_a_workload_that_stops_itself_stops_the_job(tmux, name):
    tmux.enter(f"exeat run -- sh -c 'kill -{name} $$; echo after$((6*7)); exit 3'")
    tmux.see("Stopped")
    assert "after42" not in tmux.screen
    tmux.enter("fg")
    tmux.see("after42")
    assert_status(tmux, 3)


def test_a_background_job_writes_freely_and_stops_when_it_reads(tmux):
    tmux.enter(f"exeat run -- {ASKS} &")
    tmux.see("ready42")
    tmux.see("Stopped")
    assert_reads_after_fg(tmux)
    assert_status(tmux, 0)


def test_a_job_runs_on_after_bg_and_gets_the_keyboard_back_with_fg(tmux, user):
    user.write("poller.py", """if True:
        import os, select, time
        print("ready", 42)
        while not os.path.exists("go"):
            time.sleep(0.01)
        print("running", 42)
        while not select.select([0], [], [], 0.01)[0] or os.tcgetpgrp(0) != os.getpgrp():
            pass
        print(f"<{input()}>")""")
    tmux.enter("exeat run -- python3 poller.py")
    tmux.see("ready 42")
    tmux.press("C-z")
    tmux.see("Stopped")
    tmux.enter("touch go; bg")
    tmux.see("running 42")
    assert_reads_after_fg(tmux)


def test_a_pager_after_exeat_keeps_the_keyboard(tmux):
    tmux.enter("exeat run -- seq -f 'line %g.' 1000000 | less")
    tmux.see("line 39.")
    for page in (2, 3, 4):
        tmux.press("Space")
        tmux.see(f"line {39 * page}.")
    tmux.press("q")
    assert_status(tmux, 0)


def test_a_pager_inside_reads_a_pipe_and_the_keyboard(tmux):
    tmux.enter("seq -f 'line %g.' 1000 | exeat run -- less")
    tmux.see("line 39.")
    tmux.press("G")
    tmux.see("line 1000.")
    tmux.press("q")
    assert_status(tmux, 0)


def test_a_shell_inside_has_job_control_of_its_own(tmux):
    tmux.enter("exeat run -e PS1=inner$((6*7)) -- bash --norc")
    tmux.see("inner42")
    tmux.enter(ASKS)
    tmux.see("ready42")
    tmux.press("C-z")
    tmux.see("inner42", times=2)
    assert_reads_after_fg(tmux)
    eventually(lambda: tmux.screen.rstrip().endswith("inner42"), lambda: "the inner prompt")
    tmux.enter("exit 4")
    assert_status(tmux, 4)
