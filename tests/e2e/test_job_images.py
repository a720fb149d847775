"""--changes, reset and limits.disk on a foreign root."""
import json

import pytest

from undo_checks import kept_runs
from world.images import entry, grant_subordinate_ids, tarred, write_image, write_tree

JOB = """rm /etc/old; echo >>/etc/kept; mkdir -m 700 /opt; echo new >/opt/new; touch ~/own
chown -R 70 /opt"""


@pytest.mark.parametrize("limits", [{}, {"disk": "1M"}], ids=["on-disk", "bounded"])
@pytest.mark.parametrize("form", ["--image", "--rootfs"])
def test_a_root_is_reset_and_its_changes_are_saved(exeat, user, form, limits):
    grant_subordinate_ids(user)
    files = entry("etc/old"), entry("etc/kept")
    root = write_image(user, tarred(*files)) if form == "--image" else write_tree(user, *files)
    run = exeat.start("run", "--name", "box", form, root, "--uid", "0", "--changes", "../saved",
                      "--result", "../result", *exeat.policy(limits=limits), "sh", "-c",
                      "echo ready; exec busybox sleep 600")
    run.await_output("ready")

    def inside(script):
        return exeat("exec", "box", "sh", "-ec", script)

    inside(f"{JOB}; touch /early").succeeded()
    assert inside("busybox head -c 2000000 /dev/zero >/large").status == (1 if limits else 0)
    exeat("reset", "box").succeeded()
    inside(JOB).succeeded()
    exeat("stop", "box").succeeded()
    changes = map(json.loads, user.path("../saved/changes.jsonl").read_text().splitlines())
    assert {change["path"]: change["change"] for change in changes} == {
        "root/etc/old": "deleted", "root/etc/kept": "changed", "root/opt": "added",
        "root/opt/new": "added", "root/root/own": "added"}
    assert user.run("cat", "../saved/root/opt/new") == "new\n"
    assert json.loads(user.path("../result").read_text())["limits_reached"] == list(limits)
    assert kept_runs(user) == []
