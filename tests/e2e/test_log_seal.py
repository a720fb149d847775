"""Signatures: who holds the key, what `log verify` finds, and how it tells a crash from a cut."""
import json
import os
import signal
import stat

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from checks import FAILURE, assert_unresolvable, memory_holds, verdict_on
from world import AuditLog
from world.chains import KEY_FILE, own_key, rechain
from world.clock import Clock
from world.guest import PYTHON
from world.workloads import look_up_names


@pytest.fixture
def log(exeat, user):
    exeat("run", "--audit", "../log", "getent", "hosts", "no.test", "never.test")
    return AuditLog(user.path("~/log"))


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def test_the_manual_is_enough_to_make_the_same_log(user, log):
    assert [record["event"] for record in log.all() if "sig" in record] == ["start", "exit"]
    assert b"".join(rechain(log.all(), own_key(user))) == log.path.read_bytes()


def test_the_key_is_private_and_openssl_agrees_on_its_public_half(exeat, user):
    runs = [exeat.start("log", "key") for _ in range(4)]
    [printed] = {run.succeeded() for run in runs}
    assert printed == user.run("openssl", "pkey", "-pubout", "-in", user.path(KEY_FILE))
    assert stat.S_IMODE(user.path(KEY_FILE).stat().st_mode) == 0o600


def test_verify_names_the_first_bad_record(exeat, user, log):
    records, whole, last = log.all(), log.path.read_bytes(), len(log.lines)
    censored = [record for record in records if record.get("host") != "no.test"]
    signature = records[-1]["sig"].encode()
    forgeries = [
        (whole.replace(b'"status":2', b'"status":0'), last, "signature is wrong"),
        (whole.replace(signature, signature.upper()), last, "signature is wrong"),
        (whole[:-20], last, "cut short"),
        (whole[:-1], last, "cut short"),
        (whole[:-len(log.lines[-1]) - 1], last, "cut off"),
        (log.lines[0] + b"\n", 2, "cut off"),
        (b"", 1, "empty"),
        (b"".join(rechain(censored, None)), len(censored), "signature is wrong"),
        (b"".join(rechain(censored, Ed25519PrivateKey.generate())), 1, "signature is wrong"),
        (b"".join(rechain([without(each, "sig", "run_hash") for each in censored], None)), 1,
         "no signature"),
        (b"".join(rechain(censored[1:-1], None)), 1, "has not started"),
        (b"".join(rechain([*records, records[1]], None)), last + 1, "has been sealed"),
    ]
    assert verdict_on(exeat, log.path) == "intact"
    for text, seq, cause in forgeries:
        verdict = verdict_on(exeat, user.write("forged", text))
        assert f"at record {seq}:" in verdict and cause in verdict


def test_another_key_is_trusted_only_when_it_is_named(exeat, user, log):
    elsewhere = {"XDG_STATE_HOME": str(user.path("~/elsewhere"))}
    keyless = exeat("log", "verify", log.path, env=elsewhere)
    assert keyless.status == 2 and "--key" in keyless.stderr
    mine = user.write("mine.pem", exeat("log", "key").succeeded())
    theirs = user.write("theirs.pem", exeat("log", "key", env=elsewhere).succeeded())
    exeat("log", "verify", "--key", mine, log.path, env=elsewhere).succeeded()
    assert "not trusted" in verdict_on(exeat, "--key", theirs, log.path)

    exeat("run", "--audit", log.path, "true", env=elsewhere).succeeded()
    assert log.all("start")[1]["key"] in verdict_on(exeat, log.path)
    assert verdict_on(exeat, "--key", mine, "--key", theirs, log.path) == "intact"
    assert exeat("log", "verify", "--key", user.path(KEY_FILE), log.path).status == 2


def test_a_run_does_not_sign_what_was_changed_beneath_it(exeat):
    box = exeat.sandbox()
    assert_unresolvable(box, "no.test")
    box.log.denial("host-not-allowed")
    box.log.path.write_bytes(box.log.lines[0] + b"\n")
    box.process.signal(signal.SIGTERM)
    assert box.await_status() == FAILURE and box.log.all("exit") == []


def test_a_seal_vouches_only_for_what_its_run_wrote(exeat, user, log):
    """As if the run had gone on from its first line, after the others were removed."""
    _, second, *_, seal = log.all()
    moved = {**without(seal, "sig"), "seq": 2, "prev": second["prev"]}
    signed = json.dumps(moved, separators=(",", ":")).encode()[:-1]
    log.path.write_bytes(b'%s\n%s,"sig":"%s"}\n' % (
        log.lines[0], signed, own_key(user).sign(signed).hex().encode()))
    assert "changed while its run was going" in verdict_on(exeat, log.path)


def test_a_later_run_does_not_cover_up_a_cut(exeat, log):
    log.path.write_bytes(log.lines[0] + b"\n")
    exeat("run", "--audit", log.path, "true").succeeded()
    assert "cut off" in verdict_on(exeat, log.path)


def test_a_crash_is_told_from_a_cut_and_the_next_run_carries_on(exeat, user):
    box = exeat.sandbox()
    assert "still going" in verdict_on(exeat, box.log.path)
    box.process.signal(signal.SIGKILL)
    box.await_status()
    torn = b'{"v":1,"seq":%d,"time":"20' % (len(box.log.lines) + 1)
    box.log.path.write_bytes(box.log.path.read_bytes() + torn)
    crashed = verdict_on(exeat, box.log.path)
    assert crashed.startswith("intact") and "killed" in crashed

    exeat("run", "--audit", box.log.path, "true").succeeded()
    assert verdict_on(exeat, box.log.path) == crashed
    key = user.write("key.pem", exeat("log", "key").succeeded())
    stranger = exeat("log", "verify", "--key", key, box.log.path,
                     env={"XDG_STATE_HOME": str(user.path("~/elsewhere"))})
    assert stranger.status == 1 and "has no seal" in stranger.stdout


@pytest.mark.parametrize("text", ["notes", "notes\n"])
def test_a_file_that_is_no_log_is_left_alone(exeat, user, text):
    file = user.write("~/notes", text)
    run = exeat("run", "--audit", file, "touch", "marker")
    assert run.status == FAILURE and "not an audit record" in run.stderr
    assert file.read_text() == text and not user.path("marker").exists()


def test_a_busy_run_signs_every_thousandth_record(exeat, user):
    exeat("run", "-q", "--audit", "../log", PYTHON, "-c", look_up_names(1100)).succeeded()
    signed = [record["seq"] for record in AuditLog(user.path("~/log")).all() if "sig" in record]
    assert max(later - earlier for earlier, later in zip(signed, signed[1:])) <= 1000 < signed[-1]
    assert verdict_on(exeat, "../log") == "intact"


def test_a_quiet_run_signs_what_it_has(exeat, user):
    clock = Clock(user)
    box = exeat.sandbox(under=clock.under)
    assert_unresolvable(box, "no.test")
    box.log.denial("host-not-allowed")
    clock.run_until(lambda: json.loads(box.log.lines[-1])["event"] == "checkpoint")
    assert "its last 0 records" in verdict_on(exeat, box.log.path)


def test_a_workload_with_the_whole_home_cannot_reach_the_key(exeat, user):
    box = exeat.sandbox("--write", user.home)
    key = user.path(KEY_FILE).read_text()
    box.write(user.path("~/granted"), "")
    tried = box.run("sh", "-c", 'cat "$0"; echo >"$0"; rm "$0"; mv ~/.local ~/moved',
                    user.path(KEY_FILE))
    box.finish()
    user.path("~/.local").chmod(0)
    closed = exeat("run", "--audit", box.log.path, "--write", user.home, "true")
    user.path("~/.local").chmod(0o700)
    assert closed.status == FAILURE and "chmod u+rx" in closed.stderr
    assert tried.stdout == "" and user.path(KEY_FILE).read_text() == key


@pytest.mark.skipif(os.geteuid() != 0, reason="NOT TESTED: reading undumpable memory needs root")
def test_only_the_broker_has_the_key_in_memory(exeat, user):
    tasks = exeat.sandbox().tasks()
    seed = own_key(user).private_bytes(Encoding.Raw, PrivateFormat.Raw, NoEncryption())
    assert [name for name, task in tasks.items() if memory_holds(task, seed)] == ["broker"]
    assert not any(memory_holds(task, user.path(KEY_FILE).read_bytes().split(b"\n")[1])
                   for task in tasks.values())


@pytest.mark.parametrize("text, mode, remedy",
                         [(None, 0o644, "chmod 600"), ("x", 0o600, "restore")])
def test_an_unfit_key_stops_the_launch(exeat, user, text, mode, remedy):
    exeat("log", "key").succeeded()
    user.write(KEY_FILE, text or user.path(KEY_FILE).read_text(), mode)
    run = exeat("run", "touch", "marker")
    assert run.status == FAILURE and remedy in run.stderr and not user.path("marker").exists()


def test_with_nowhere_to_keep_a_key_a_run_makes_its_own_and_says_so(exeat):
    run = exeat("run", "--audit", "../log", "true", env={"XDG_STATE_HOME": "/usr/state"})
    assert run.status == 0 and "warning" in run.stderr
    assert verdict_on(exeat, "--key", run.stderr.split()[-1], "../log") == "intact"
