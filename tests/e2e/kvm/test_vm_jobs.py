"""What a harness gets from a guest, and from this machine's older kernel."""
import json
import os

import pytest

from checks import FAILURE
from world.shell import Shell

pytestmark = pytest.mark.usefixtures("state_on_disk")


def test_results_come_out_of_a_guest_and_a_reset_is_refused(exeat, user, vm_flags, cache_of):
    user.write("old", "")
    limits = exeat.policy(limits={"memory": "256M", "cpus": 1})
    shell = Shell(exeat, [*vm_flags, *limits, "--name", "box", "--ephemeral", "--changes",
                          "../saved", "--result", "../result"], env=cache_of(user))
    shell.output("rm old; printf new >new; ln -s /etc/passwd link")
    reset = exeat("reset", "box")
    assert shell.finish() == 0
    result = json.loads(user.path("../result").read_text())
    assert result["cause"] == "exit" and result["cpu_ms"] > 0
    changes = map(json.loads, user.path("../saved/changes.jsonl").read_text().splitlines())
    assert {change["path"]: (change["change"], change["saved"]) for change in changes} == {
        "workspace/old": ("deleted", False), "workspace/new": ("added", True),
        "workspace/link": ("added", False)}
    assert user.path("../saved/workspace/new").read_text() == "new"
    assert reset.status == 1 and "--vm" in reset.stderr


def test_a_reset_needs_no_help_from_the_kernel_to_end_the_wait_for_calls(exeat):
    run = exeat.start("run", "--name", "box", "--ephemeral", "sh", "-c",
                      "ls; touch new; echo ready; exec sleep 600")
    run.await_output("ready\n")
    exeat("reset", "box").succeeded()
    run.await_output("ready\nready\n")
    exeat("stop", "box").succeeded()


def test_an_overlay_that_cannot_be_bounded_stops_the_launch(exeat):
    if os.uname().release.split(".")[:2] != ["6", "1"]:
        pytest.skip("NOT TESTED: limits.disk on a tmpfs without attributes, as Linux 6.1 has")
    run = exeat("run", "--ephemeral", *exeat.policy(limits={"disk": "1M"}), "echo", "started")
    assert (run.status, run.stdout) == (FAILURE, "") and "Linux 6.6" in run.stderr
