"""Every refusal says what, why, and what would allow it."""
import os
import shlex

import pytest

from checks import assert_echoes, assert_refused, assert_unresolvable, denial_lines
from world.guest import PYTHON


def remedy_flags(line):
    return shlex.split(line[line.index("--allow "):])[:2]


def test_a_denied_host_is_explained_once_whatever_the_protocol(world, exeat):
    world.web("no.test")
    box = exeat.sandbox("-a", "ok.test")
    assert_unresolvable(box, "no.test")
    could_not_resolve = 6
    for url in ("http://no.test/", "https://no.test/", "telnet://no.test:7000"):
        assert box.run("curl", url).returncode == could_not_resolve
    run = box.finish()
    assert run.stderr == (f"exeat: denied no.test (from {os.path.realpath(PYTHON)}): "
                          "no rule allows this host; add --allow no.test\n")
    assert run.stdout == ""
    assert {(record["host"], record["reason"]) for record in box.log.all(decision="deny")} == {
        ("no.test", "host-not-allowed")}
    world.assert_nothing_left_the_host()
    assert exeat.sandbox(*remedy_flags(run.stderr)).https("no.test").get().status == 200


@pytest.mark.parametrize("target", ["name", "v4", "v6"])
def test_the_remedy_for_a_denied_connection_works(world, exeat, target):
    host = getattr(world.tcp("ok.test", 7000).site, target, "ok.test")
    box = exeat.sandbox("-a", "ok.test")
    assert_refused(box, host, 7000)
    [line] = denial_lines(box.finish())
    assert_echoes(exeat.sandbox(*remedy_flags(line)), host, 7000)


def test_a_403_the_log_and_standard_error_give_the_same_working_remedy(world, exeat):
    world.web("api.test")
    box = exeat.sandbox("-a", "GET api.test")
    body = box.https("api.test").request("POST", "/issues").text
    [line] = denial_lines(box.finish())
    record = box.log.denial("request-not-allowed")
    for text in (body, line):
        assert "POST" in text and record["detail"] in text and record["remedy"] in text
    again = exeat.sandbox(*remedy_flags(line))
    assert again.https("api.test").request("POST", "/issues").status == 200


def test_a_deny_rule_is_named(exeat):
    box = exeat.sandbox("-a", "*.ok.test", "--deny", "up*.ok.test")
    assert_unresolvable(box, "uploads.ok.test")
    [line] = denial_lines(box.finish())
    assert "up*.ok.test" in line


def test_quiet_silences_denials_but_not_the_log(exeat):
    box = exeat.sandbox("-q")
    assert_unresolvable(box, "no.test")
    assert box.finish().stderr == ""
    box.log.denial("host-not-allowed", host="no.test")


def test_allowed_traffic_is_silent(world, exeat):
    world.web("ok.test")
    run = exeat("run", "-a", "ok.test", "--", "curl", "-s", "https://ok.test/", "http://ok.test/")
    assert (run.succeeded(), run.stderr) == ("hello\nhello\n", "")


def test_distinct_denials_stop_at_a_ceiling_on_the_terminal_but_not_in_the_log(exeat):
    box = exeat.sandbox()
    for number in range(250):
        assert_unresolvable(box, f"{number}.no.test")
    run = box.finish()
    assert len(denial_lines(run)) == 200
    assert "log" in run.stderr.splitlines()[-1]
    assert len({record["host"] for record in box.log.all(decision="deny")}) == 250


def test_check_warns_that_a_wildcard_sends_chosen_labels_to_the_resolver(world, exeat, user):
    box = exeat.sandbox("-a", "*.ok.test:7000")
    assert_refused(box, "marker.ok.test", 7000)
    assert "marker.ok.test" in dict(world.resolver.queries)
    verdict = exeat("check", user.write("policy.yaml", 'network: {allow: ["*.ok.test"]}'))
    assert verdict.status == 0
    assert "*.ok.test" in verdict.stdout + verdict.stderr
