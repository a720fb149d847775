"""--hide, and patterns in files.hide."""
import os

import pytest

from checks import CANARY, FAILURE

FILES = [".env", ".env.local", "env", "a.key", "a.key.txt", "sub/.env", "sub/b.key",
         "sub/.deep/er/c.key", "sub/keys/id", ".git/refs/d.key"]


def empty_ones(exeat, *flags, cwd="."):
    script = 'for file; do grep -qs . "$file" || echo "$file"; done'
    return exeat("run", *flags, "--", "sh", "-c", script, "-", *FILES, cwd=cwd).succeeded().split()


@pytest.mark.parametrize("patterns, hidden", [
    ([".env*"], [".env", ".env.local"]),
    (["*.key"], ["a.key"]),
    (["**/*.key"], ["a.key", "sub/b.key", "sub/.deep/er/c.key"]),
    (["./*/./keys/", "**/**/.env"], [".env", "sub/.env", "sub/keys/id"]),
    (["sub/keys/**"], ["sub/keys/id"]),
    (["sub/**/er/*", "absent/*"], ["sub/.deep/er/c.key"]),
    (["~/pro*/a.key", "env"], ["env", "a.key"]),
])
def test_a_pattern_hides_what_it_matches_and_no_more(exeat, user, patterns, hidden):
    for path in FILES:
        user.write(path, "text")
    assert empty_ones(exeat, *exeat.policy(files={"hide": patterns})) == hidden
    assert empty_ones(exeat, *(f"--hide={pattern}" for pattern in patterns)) == hidden


@pytest.mark.parametrize("pattern", ["*.key", "project/*.key"])
def test_the_flag_counts_from_the_workspace_and_from_the_current_directory(exeat, user, pattern):
    for path in FILES:
        user.write(path, "text")
    assert empty_ones(exeat, "--workspace", "project", "--hide", pattern, cwd="~/") == ["a.key"]


def test_a_pattern_reaches_grants_and_the_rest_of_the_repository(exeat, user):
    user.run("git", "init", "-q")
    files = [user.write(path, CANARY) for path in ("~/data/in/a.key", "top.key", "part/b.key")]
    user.run("git", "add", ".")
    flags = ["--read", f"{user.home}/data/in:/mnt", "--", "cat", "/mnt/a.key", *files[1:]]
    assert exeat("run", *flags, cwd="part").succeeded() == 3 * CANARY
    assert exeat("run", "--hide", "~/**/*.key", *flags, cwd="part").succeeded() == ""


def test_a_match_cannot_be_moved_out_of_the_patterns_way(exeat, user):
    user.write("deploy/prod/key", CANARY)
    user.symlink("config/prod", "../deploy/prod")
    user.symlink("config/loop", "..")
    flags = ["--hide", "**/config/*/key"]
    exeat("run", *flags, "--", "sh", "-c", "rm config/prod; mv config c; mv deploy/prod/key k")
    assert exeat("run", *flags, "--", "grep", "-r", CANARY, ".").stdout == ""


def test_a_directory_that_a_workload_could_open_again_stops_the_launch(exeat, user):
    user.write("closed/a.key", CANARY).parent.chmod(0o300)
    run = exeat("run", "--hide", "**/*.key", "--", "true")
    assert run.status == FAILURE and "chmod u+rx" in run.stderr


@pytest.mark.parametrize("pattern", ["*.{key,pem}", "*.ke?", "*.[kp]*", "*/../a"])
def test_a_pattern_that_would_silently_match_nothing_is_refused(exeat, pattern):
    run = exeat("run", "--hide", pattern, "--", "true")
    assert run.status == FAILURE and "pattern" in run.stderr


def test_with_nested_sandboxes_a_match_that_could_be_renamed_is_refused(exeat, user):
    flags = [*exeat.policy(sandbox={"nested": True}), "--hide", "**/*.key"]
    exeat("run", *flags, "--", "true").succeeded()
    user.write("sub/a.key", CANARY)
    run = exeat("run", *flags, "--", "true")
    assert run.status == FAILURE and "could rename" in run.stderr
    assert exeat("run", *flags, "--ephemeral", "--", "cat", "sub/a.key").succeeded() == ""


def test_the_matches_are_bounded(exeat, user):
    for number in range(1024):
        user.write(f"{number}.key", CANARY)
    assert exeat("run", "--hide", "*.key", "--", "sh", "-c", "cat *.key").succeeded() == ""
    user.write("last.key", CANARY)
    run = exeat("run", "--hide", "*.key", "--", "true")
    assert run.status == FAILURE and "more than 1024 files match" in run.stderr


def test_the_search_is_bounded(exeat, user):
    directory = user.mkdir("links")
    for number in range(1500):
        os.symlink(".", directory / str(number))
    run = exeat("run", "--hide", "links/*/a*", "--", "true")
    assert run.status == FAILURE and "more than 2000000 files" in run.stderr
