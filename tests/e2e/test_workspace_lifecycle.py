"""files.state."""
import pytest

from checks import CANARY, FAILURE
from workspace_checks import warnings_of


def keeping(exeat, *paths):
    return exeat.policy(files={"state": paths})


def test_state_is_kept_for_one_workspace_apart_from_the_hosts(exeat, user):
    hosts = user.write("~/.cache/pip/wheel", CANARY), user.write("~/.agentrc", CANARY)
    policy = keeping(exeat, "~/.cache/pip", "~/.cache/pip/inner", "~/.agentrc", "~/.a/b/new.json")
    count = """
        for file in ~/.cache/pip/wheel ~/.agentrc ~/.a/b/new.json ~/.cache/other; do
            (cat $file; printf x) >$file.new; mv $file.new $file; cat $file; echo
        done 2>/dev/null"""

    def run(*flags, cwd="."):
        return exeat("run", *policy, *flags, "--", "sh", "-c", count, cwd=cwd).succeeded().split()

    assert run() == ["x", "x", "x", "x"]
    assert run("--ephemeral") == ["xx", "xx", "xx", "x"]
    assert run() == ["xxx", "xxx", "xxx", "x"]
    assert run(cwd=user.mkdir("~/other")) == ["x", "x", "x", "x"]
    assert [file.read_text() for file in hosts] == [CANARY] * 2


def test_grants_show_within_a_kept_directory_and_no_link_misleads_them(exeat, user):
    given, outside = user.write("~/.tool/bin/deep/program", "given"), user.mkdir("~/outside")
    policy = keeping(exeat, "~/.tool")
    assert exeat("run", *policy, "--read", given, "--", "cat", given).succeeded() == "given"
    exeat("run", *policy, "--", "sh", "-c", "rm -r ~/.tool/bin; ln -s ~/outside ~/.tool/bin")
    run = exeat("run", *policy, "--read", given, "--", "true")
    assert run.status == FAILURE
    assert "start afresh" in run.stderr
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("script", [
    "ln -sf ~/outside $1", "rm $1; mkfifo $1", "truncate -s 65M $1"])
def test_only_a_regular_file_of_bounded_size_is_kept(exeat, user, script):
    user.write("~/outside", CANARY)
    policy, file = keeping(exeat, "~/state.json"), user.home / "state.json"
    exeat("run", *policy, "--", "sh", "-c", f"echo kept >{file}").succeeded()
    box = exeat.sandbox(*policy)
    box.output("sh", "-c", script, "-", file)
    assert warnings_of(box) == {("state-not-kept", str(file))}
    assert exeat.sandbox(*policy).read(file) == "kept\n"


def test_a_directory_in_the_workspace_can_be_kept_apart(exeat, user):
    user.write("node_modules/hosts", "")
    policy = keeping(exeat, "node_modules")
    exeat("run", *policy, "--", "touch", "node_modules/inside").succeeded()
    assert exeat.sandbox(*policy).listdir("node_modules") == ["inside"]
    assert not user.path("node_modules/inside").exists()


@pytest.mark.parametrize("path, message", [
    (".", "shared already"), ("notes.json", "name its directory"), ("absent", "create it there"),
    ("/proc/sys", "has its own")])
def test_state_that_cannot_be_kept_is_an_error(exeat, user, path, message):
    run = exeat("run", *keeping(exeat, path), "--", "true")
    assert run.status == FAILURE
    assert message in run.stderr
    assert list(user.workspace.iterdir()) == []
