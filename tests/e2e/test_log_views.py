"""`exeat log` for people: filters, the terminal, --summary and --html."""
import html
import json
import re
import struct

import pytest

from checks import bearer, with_secret
from world.runtimes import CHROMIUM
from world.terminals import Pty

HOSTILE = "\x1b[2J\u202e<script>document.title='owned'</script><img src=x>\n&lt;"
SHOWN = r"\x1b[2J\xe2\x80\xae<script>"
SEQUENCE = re.compile(r"\x1b\[\d*m")


@pytest.fixture
def log(world, exeat):
    """A finished run with a bit of everything."""
    world.web("api.test", handler=lambda exchange: exchange.respond(b"x" * 300_000))
    world.web("ok.test")
    box = with_secret(exeat, "--allow", "ok.test", "--label", f"note={HOSTILE}")
    client = box.https("api.test")
    for _ in range(2):
        client.get("/user", bearer(box.env["TOKEN"]))
    box.run("sh", "-c", "curl -s https://ok.test; curl -s https://no.test; true")
    box.run("env", "true", HOSTILE)
    box.finish()
    return box.log


def shown(exeat, log, *flags, **options):
    lines = exeat("log", "--format", "json", *flags, log.path, **options).succeeded().splitlines()
    return list(map(json.loads, lines))


def test_filters_choose_records_and_combine(exeat, log):
    assert shown(exeat, log, "--host", "OK.test.") == log.all(host="ok.test") != []
    assert {record["host"] for record in shown(exeat, log, "--host", "*.test")} == {
        "api.test", "ok.test", "no.test"}
    address = log.find("connect", host="ok.test")["address"]
    assert shown(exeat, log, "--host", address) == log.all(address=address)
    for program in "curl", "/usr/bin/curl":
        assert shown(exeat, log, "--program", program) == log.all(exe="/usr/bin/curl") != []
    assert shown(exeat, log, "--program", "url") == []
    assert shown(exeat, log, "--secret", "TOKEN") == log.all(secret="TOKEN") != []
    assert shown(exeat, log, "--denied", "--program", "curl") == log.all(host="no.test")


def test_times_are_durations_or_dates_in_any_zone(user, exeat):
    path = user.write("~/old.jsonl", "".join(
        json.dumps({"time": f"2020-01-0{day}T12:00:00.500Z", "event": "exec", "pid": day}) + "\n"
        for day in (1, 2, 3)))

    def days(*flags):
        run = exeat("log", "--format", "json", *flags, path, env={"TZ": "XYZ-13"})
        return [json.loads(line)["pid"] for line in run.succeeded().splitlines()]

    assert days("--since", "2020-01-02T12:00:00.501Z") == [3]
    assert days("--since", "2020-01-02T00:00Z", "--until", "2020-01-03T13:00+02:00") == [2]
    assert days("--since", "2020-01-03") == days("--since", "2020-01-03 00:59") == [2, 3]
    assert (days("--since", "1h"), days("--until", "1h")) == ([], [1, 2, 3])
    refused = exeat("log", "--since", "yesterday", path)
    assert refused.status == 2 and "15m" in refused.stderr


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_columns_and_no_escape_but_our_colours(user, exeat, log, env, coloured):
    pty = Pty(user)
    user.env.update(env)
    pty.start(exeat, "log", log.path)
    screen = pty.read_until(b"status=0").decode()
    assert ("\x1b[31mdeny" in screen) == coloured
    lines = SEQUENCE.sub("", screen).split("\r\n")
    assert len(lines) == len(log.lines) and "\x1b" not in "".join(lines) and SHOWN in screen
    assert len({found.start() for line in lines
                if (found := re.search(r"(GET )?\w+\.test", line)) and " exec " not in line}) == 1


def test_the_summary_adds_up_hosts_denials_and_secrets(exeat, log):
    text = exeat("log", "--summary", log.path).succeeded()
    received = sum(record["bytes_in"] for record in log.all("close", host="api.test"))
    assert re.search(rf"api.test:443 +\S+python\S+ +1 +2 +\d+ B +{received / 1024:.1f} KiB\n", text)
    assert re.search(r"no.test +/usr/bin/curl +host-not-allowed +add --allow no.test +2\n", text)
    assert re.search(r"TOKEN +api.test:443 +\S+ +2\n", text)
    assert f"Programs executed: {len(log.all('exec'))}\n" in text
    assert "api.test" not in exeat("log", "--summary", "--program", "curl", log.path).succeeded()


def test_a_summary_is_bounded_and_counts_what_it_leaves_out(user, exeat):
    path = user.write("~/big.jsonl", "".join(
        json.dumps({"event": event, "host": f"h{number}.test", "bytes_in": 1, "pid": number + 1,
                    "ppid": number}) + "\n" for number in range(6000)
        for event in ("close", "exec")))
    assert re.search(r"\(4000 more records\) .* 3.9 KiB\n", exeat("log", "--summary", path).stdout)
    assert "And 1000 more" in exeat("log", "--html", path).succeeded()


def test_chromium_shows_the_page_with_the_workloads_text_as_text(world, user, exeat, log):
    page = user.write("page.html", exeat("log", "--html", log.path).succeeded())
    dom = user.run("sh", "-c", f"{CHROMIUM} --window-size=1200,900 --screenshot=page.png {page}")
    assert "<title>exeat audit log</title>" in dom
    assert not re.search("<(script|img|link|a)\\b", dom) and SHOWN in html.unescape(dom)
    for part in "Timeline", "Hosts", "Denials", "Secrets", "Processes":
        assert f"<h2>{part}</h2>" in dom
    assert '<rect class="denied"' in dom and "add --allow no.test" in dom
    indents = dict((name, int(em)) for em, name in re.findall(r'left:(\d+)em">(\w+) -', dom))
    assert indents["curl"] == indents["sh"] + 2
    picture = user.path("page.png").read_bytes()
    assert struct.unpack(">II", picture[16:24]) == (1200, 900)
    assert len(picture) > 30_000, "the page is nearly blank"
