"""Secrets from files and commands."""
import json
from pathlib import Path

import pytest

from checks import CANARY, bearer
from world import eventually
from world.lending import Borrower, failed_launch
from world.process import Task

SECRET_VALUE_MAX = 16384


def shell(script):
    return {"command": ["sh", "-c", script]}


@pytest.mark.parametrize("field", ["token", "oauth.access", "accounts.1.key", "auths.a.test"])
def test_a_secret_can_be_one_field_of_a_json_file(world, user, field):
    file = user.write("~/auth.json", json.dumps({
        "token": "token", "oauth": {"access": "oauth.access"},
        "accounts": [{}, {"key": "accounts.1.key"}], "auths": {"a.test": "auths.a.test"},
        "id": 1 << 70}))
    assert Borrower(world, {"file": {"path": str(file), "field": field}}).value() == field


@pytest.mark.parametrize("contents, cause", [
    (f'{{"token": "{CANARY}', "is not JSON"), (f'{{"other": "{CANARY}"}}', "field token"),
    (f'{{"token": "{CANARY}\\u0000"}}', "control character"), (" " * (1 << 20) + "{}", "too large"),
], ids=["cut short", "no field", "NUL", "huge"])
def test_an_unusable_json_file_stops_the_launch_without_being_quoted(world, user, contents, cause):
    file = user.write("~/auth.json", contents)
    run = failed_launch(world, {"file": {"path": str(file), "field": "token"}})
    assert cause in run.stderr and CANARY not in run.stderr


@pytest.mark.parametrize("text", ["{}", "{}\r\n", "\ufeff{}\n", "{} \n", "{}\n\n \t\n"])
def test_what_an_editor_adds_to_a_file_is_no_part_of_the_value(world, user, text):
    borrower = Borrower(world, {"file": str(user.write("~/token", text.format(CANARY)))},
                        query="key")
    borrower.box.https("api.test").get(f"/?key={borrower.placeholder}")
    assert borrower.origin.requests[0].target == f"/?key={CANARY}"


def test_a_workload_cannot_lead_a_source_to_another_file(world, user):
    user.write("~/other", "other")
    token = user.write("~/token", CANARY)
    borrower = Borrower(world, {"file": str(user.symlink("keys/link", token))})
    for script in ("ln -sf ~/other keys/link", "mv keys aside"):
        assert borrower.box.run("sh", "-c", script).returncode != 0
    assert borrower.value() == CANARY


def test_a_file_that_vanishes_fails_requests_until_it_is_back(world, user):
    file = user.write("~/token", CANARY)
    borrower = Borrower(world, {"file": str(file)})
    assert borrower.value() == CANARY
    file.unlink()
    assert "No such file" in borrower.failure()
    user.write("~/token", "back")
    assert borrower.value() == "back"


def test_a_command_runs_once_for_each_lease(world, user):
    borrower = Borrower(world, shell("echo >>~/runs; echo $OUTSIDE"), {"OUTSIDE": CANARY})
    assert [borrower.value(), borrower.value()] == [CANARY, CANARY]
    assert user.path("~/runs").read_text() == "\n"


def test_a_commands_argument_may_start_in_the_home(world, user):
    user.write("~/token", CANARY)
    assert Borrower(world, {"command": ["cat", "~/token"]}).value() == CANARY


def test_a_command_runs_again_after_the_ttl(world):
    borrower = Borrower(world, shell("echo >>~/runs; wc -l <~/runs"), ttl="200ms")
    assert int(borrower.next_value(borrower.value())) > 1


def test_a_command_inherits_no_directory_descriptor_or_blocked_signal(world):
    script = """if True:
        import os, signal
        print(os.getcwd(), sorted(os.listdir("/proc/self/fd")), signal.pthread_sigmask(0, []))"""
    borrower = Borrower(world, {"command": ["/usr/bin/python3", "-c", script]})
    assert borrower.value() == "/ ['0', '1', '2', '3'] set()"


@pytest.mark.parametrize("script, cause", [
    ("echo $OUTSIDE; echo $OUTSIDE >&2; exit 3", "status 3"), ("kill -9 $$", "signal 9"),
    ("true", "empty"), ("echo $OUTSIDE; echo two", "line break"),
    ("yes $OUTSIDE", f"over {SECRET_VALUE_MAX} bytes"),
])
def test_a_failing_command_is_named_but_never_quoted(world, script, cause):
    borrower = Borrower(world, shell(script), {"OUTSIDE": CANARY})
    failure = borrower.failure()
    assert cause in failure
    assert CANARY not in failure + borrower.everything_shown()


def test_a_hanging_command_fails_its_request(world):
    assert "in time" in Borrower(world, shell("sleep 1000"), timeout="200ms").failure()


def test_a_command_and_its_children_end_with_the_run(world, user):
    borrower = Borrower(world, shell("sleep 1000 & echo $! >~/pid; wait"), timeout="1h")
    client = borrower.box.https("api.test")
    client.send(client.format("GET", "/", borrower.headers))
    pid = user.path("~/pid")
    child = Task(int(eventually(lambda: pid.exists() and pid.read_text(), lambda: "the command")))
    borrower.box.finish()
    assert child.ends()


def test_a_daemon_that_a_command_leaves_holding_its_output_is_not_waited_for(world, user):
    borrower = Borrower(world, shell("sleep 1000 & echo $!"), timeout="1h")
    Task(int(borrower.value())).signal(9)


def test_what_the_workload_plants_on_the_callers_paths_is_not_run(world, user):
    user.write("~/bin/print-token", '#!/bin/sh\necho "$(basename safe)${PYTHONPATH-}"\n', 0o755)
    planted = user.mkdir("bin")
    borrower = Borrower(world, {"command": ["print-token"]}, {
        "PATH": f"{planted}:bin:{user.path('~/bin')}:/usr/bin:/bin", "PYTHONPATH": str(planted)})
    for name in ("print-token", "basename"):
        borrower.box.write(f"bin/{name}", "#!/bin/sh\necho planted\n")
        borrower.box.output("chmod", "+x", f"bin/{name}")
    assert borrower.value() == "safe"


@pytest.mark.parametrize("way", ["program", "argument", "link", "interpreter", "grant", "~",
                                 "$HOME"])
def test_a_command_that_a_workload_could_rewrite_is_refused(world, user, way):
    script = "#!/bin/sh\necho token\n"
    inside = user.write("token.sh", script, 0o755)
    command: list[str | Path] = {
        "program": [inside], "argument": ["sh", inside], "link": [user.symlink("sh", "/bin/sh")],
        "interpreter": [user.write("~/tool", f"#!{inside}\n", 0o755)],
        "~": ["sh", "-c", "~/project/token.sh"],
        "$HOME": ["sh", "-c", "echo $($HOME/project/token.sh)"],
        "grant": [user.write("~/shared/token.sh", script, 0o755)]}[way]
    run = failed_launch(world, {"command": list(map(str, command))},
                        "--write", user.path("~/shared"))
    assert "could rewrite" in run.stderr


@pytest.mark.parametrize("name", ["My Project", "app (2)", "a,b=c"])
def test_a_writable_directory_is_known_whatever_its_name(world, user, name):
    grant = user.mkdir(f"~/{name}")
    run = failed_launch(world, shell(f"cat '{grant}/token' | tr -d x"), "--write", grant)
    assert "could rewrite" in run.stderr
    borrower = Borrower(world, shell("echo safe${PYTHONPATH-}"),
                        {"PYTHONPATH": f"/usr/lib:{grant}/lib"}, ["--write", grant])
    assert borrower.value() == "safe"


def test_a_request_that_is_held_back_does_not_keep_an_old_value(world, user):
    file, origin = user.write("~/token", CANARY), world.web("api.test")
    box = world.exeat.sandbox(*world.exeat.policy(
        network={"allow": ["api.test/plain", {"host": "api.test/mcp", "mcp": {"tools": "a"}}]},
        secrets={"TOKEN": {"from": {"file": str(file)}, "hosts": "api.test"}}))
    headers = bearer(box.env["TOKEN"])
    held = box.https("api.test")
    request = held.format("POST", "/mcp", headers, b'{"jsonrpc":"2.0","id":1,"method":"ping"}')
    held.send(request[:-1])
    box.https("api.test").get("/plain", headers)
    file.write_text("rotated")
    held.send(request[-1:])
    assert held.response().status == 200
    assert [request.header("Authorization") for request in origin.requests] == [
        f"Bearer {CANARY}", "Bearer rotated"]


def test_a_missing_program_stops_the_launch(world):
    assert "no program nonesuch" in failed_launch(world, {"command": ["nonesuch"]}).stderr


@pytest.mark.parametrize("words, named", [
    (["--", "echo", f"Bearer {CANARY}"], "the command"), (["-e", "ALIAS", "env"], "ALIAS"),
    (["-e", f"URL=https://me:{CANARY}@api.test", "env"], "URL"),
    (["-s", f"{CANARY}@api.test", "env"], "the value of"),
], ids=["expanded in the command", "passed", "set", "expanded in the flag"])
def test_a_value_that_the_caller_would_hand_over_stops_the_launch(exeat, user, words, named):
    log = user.write("~/log.jsonl", "")
    run = exeat("run", "--audit", log, "-s", "TOKEN@api.test", *words,
                env={"TOKEN": CANARY, "ALIAS": CANARY})
    assert run.status == 125 and named in run.stderr
    assert CANARY not in run.stdout + run.stderr + log.read_text()


def test_a_value_that_is_only_a_word_may_be_in_the_command(exeat):
    run = exeat("run", "-s", "TOKEN@api.test", "echo", "postgres", env={"TOKEN": "postgres"})
    assert run.succeeded() == "postgres\n"
