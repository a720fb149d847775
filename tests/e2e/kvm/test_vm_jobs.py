"""What a harness gets from a guest. A boot is slow, so one run is followed through it all."""
import json

from world.shell import Shell


def test_results_come_out_of_a_guest_and_a_reset_is_refused(exeat, user, vm_flags, cache_of):
    user.write("old", "")
    limits = exeat.policy(limits={"memory": "256M", "cpus": 1, "disk": "2M"})
    shell = Shell(exeat, [*vm_flags, *limits, "--name", "box", "--ephemeral", "--changes",
                          "../saved", "--result", "../result"], env=cache_of(user))
    shell.output("rm old; printf new >new; ln -s /etc/passwd link")
    assert "No space left" in shell.run("head -c 8M /dev/zero >~/big").output
    reset = exeat("reset", "box")
    assert reset.status == 1 and "--vm" in reset.stderr
    assert shell.finish() == 0
    result = json.loads(user.path("../result").read_text())
    assert (result["cause"], result["limits_reached"]) == ("exit", ["disk"])
    assert result["cpu_ms"] > 0 and result["peak_memory_bytes"] > 16 << 20
    changes = map(json.loads, user.path("../saved/changes.jsonl").read_text().splitlines())
    assert {change["path"]: (change["change"], change["saved"]) for change in changes} == {
        "workspace/old": ("deleted", False), "workspace/new": ("added", True),
        "workspace/link": ("added", False)}
    assert user.path("../saved/workspace/new").read_text() == "new"
