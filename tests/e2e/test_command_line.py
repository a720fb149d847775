"""Help, version, mistakes, and doctor on a healthy host."""
import re

import pytest

from checks import FAILURE

COMMANDS = ["run", "check", "explain", "log", "doctor"]


def test_version_is_one_line(exeat):
    assert re.fullmatch(r"exeat \d+\.\d+\.\d+\S*\n", exeat("--version").succeeded())


def test_help_names_every_command(exeat):
    text = exeat("--help").succeeded()
    assert [name for name in COMMANDS if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(exeat, command):
    assert f"exeat {command}" in exeat(command, "--help").succeeded()


@pytest.mark.parametrize("args", [[], ["frobnicate"]])
def test_a_missing_or_unknown_command_is_an_error(exeat, args):
    run = exeat(*args)
    assert run.status != 0 and run.stdout == "" and "exeat" in run.stderr


@pytest.mark.parametrize("flags, culprit", [
    (["--alow", "ok.test"], "--alow"), (["-p", "./missing.yaml"], "missing.yaml"),
    (["-s", "USER"], "USER@HOST"), (["--workspace", "missing"], "missing"),
    (["--label", "no-value"], "no-value"),
])
def test_a_bad_flag_stops_the_launch_and_is_named(exeat, user, flags, culprit):
    run = exeat("run", *flags, "--", "touch", "marker")
    assert (run.status, run.stdout) == (FAILURE, "")
    assert culprit in run.stderr
    assert not user.path("marker").exists()


def test_run_needs_a_command(exeat):
    assert exeat("run", "-a", "ok.test").status == FAILURE


def test_flags_after_the_command_belong_to_the_command(exeat):
    assert exeat("run", "printf", "%s,", "-q", "--help", "", "--").succeeded() == "-q,--help,,--,"


def test_doctor_is_content_where_run_works(world, exeat):
    report = exeat("doctor").succeeded().lower()
    for subject in ("user namespace", "nftables", "seccomp", "landlock"):
        assert subject in report
    world.assert_nothing_left_the_host()
