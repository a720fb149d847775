"""Files that the broker opens for the workload."""
import os
import signal

import pytest

from checks import FAILURE
from world import eventually
from world.workloads import WITHOUT_LANDLOCK, compile_program, evaluate


@pytest.fixture(params=["in-the-home", "elsewhere"])
def data(request, world, user):
    """Inside, the home is the workload's own to write, which makes it the harder place."""
    top = user.mkdir("~/data") if request.param == "in-the-home" else world.server_directory("data")
    os.chown(top, user.uid, user.gid)
    for name, text in ("a.csv", "A rows"), ("b.key", "B secret"), ("deep/er/c.csv", "C rows"):
        user.write(top / name, text)
    return top


@pytest.fixture
def box(exeat, data):
    return exeat.sandbox(*exeat.policy(files={"brokered": [f"{data}/**/*.csv"]}))


def test_only_in_the_home_does_the_place_show_as_a_link(box, data, user):
    assert (box.run("test", "-L", data).returncode == 0) == data.is_relative_to(user.home)


def test_ordinary_programs_read_and_list_them_and_each_open_is_logged(box, data):
    assert box.output("cat", data / "a.csv") == "A rows"
    assert box.read(data / "deep/er/c.csv") == "C rows"
    assert box.output("sh", "-c", f"cd {data}/deep && cat ../a.csv") == "A rows"
    assert box.output("ls", "-l", data / "a.csv").split()[4] == "6"
    assert box.listdir(data) == ["a.csv", "b.key", "deep"]
    opens = box.log.all("open", decision="allow")
    assert [record["path"] for record in opens] == [
        str(data / name) for name in ("a.csv", "deep/er/c.csv", "a.csv")]
    assert opens[0]["exe"] == "/usr/bin/cat" and opens[0]["pid"] > 2


def test_a_single_star_stays_within_one_directory(exeat, data):
    box = exeat.sandbox(*exeat.policy(files={"brokered": [f"{data}/*.csv"]}))
    assert box.read(data / "a.csv") == "A rows"
    assert box.run("cat", data / "deep/er/c.csv").returncode == 1
    box.log.denial("file-not-allowed", "open", path=str(data / "deep/er/c.csv"))


def test_a_file_that_no_pattern_covers_is_refused_by_any_name(box, data, user):
    user.symlink(data / "disguise.csv", "b.key")
    outcomes = evaluate(box, """
        os.symlink(args[0] + "/b.key", "/tmp/link.csv")
        pinned = os.open(args[0] + "/b.key", os.O_PATH)
        result([attempt(open, path) for path in (
            args[0] + "/b.key", args[0] + "/disguise.csv", "/tmp/link.csv",
            f"/proc/self/fd/{pinned}")] + [attempt(os.link, args[0] + "/b.key", "/tmp/hard")])
        """, data)
    assert outcomes == ["EACCES"] * 4 + ["EXDEV"]
    box.log.denial("file-not-allowed", "open", path=str(data / "b.key"))
    assert box.log.all("open", decision="allow") == []


def test_a_link_in_the_workspace_leads_to_one(box, data, user):
    user.symlink("absolute", data)
    user.symlink("relative", os.path.relpath(data, user.workspace))
    expected = box.output("cat", data / "a.csv")
    assert box.output("cat", "absolute/a.csv", "relative/a.csv") == 2 * expected != ""


def test_a_link_among_them_does_not_lead_out_of_the_view(box, data, user):
    user.symlink(data / "out.csv", user.write("~/private.csv", "private"))
    with pytest.raises(FileNotFoundError):
        box.read(data / "out.csv")


def test_they_cannot_be_changed(box, data):
    assert "ok" not in evaluate(box, """
        os.chdir(args[0])
        result([attempt(os.open, "a.csv", flags)
                for flags in (os.O_WRONLY, os.O_RDWR, os.O_RDONLY | os.O_TRUNC)]
               + [attempt(open, "new.csv", "w"), attempt(os.unlink, "a.csv"),
                  attempt(os.rename, "b.key", "b.csv"), attempt(os.truncate, "a.csv", 0)])""", data)
    box.log.denial("read-only", "open", path=str(data / "a.csv"))
    assert (data / "a.csv").read_text() == "A rows"


def test_a_descriptor_gives_no_more_than_reading_its_file(box, data):
    before = (data / "a.csv").stat()
    assert "ok" not in evaluate(box, """
        fd = os.open(args[0] + "/a.csv", os.O_RDONLY)
        again = f"/proc/self/fd/{fd}"
        top = os.open(args[0], os.O_RDONLY | os.O_DIRECTORY)
        result([attempt(os.write, fd, b"x"), attempt(os.open, again, os.O_WRONLY),
                attempt(os.truncate, again, 0), attempt(os.fchmod, fd, 0o777),
                attempt(os.utime, fd), attempt(os.setxattr, fd, "user.x", b"x"),
                attempt(lambda: os.link(again, "/tmp/hard", src_dir_fd=top)),
                attempt(lambda: os.open("../b.key", os.O_RDONLY, dir_fd=fd)),
                attempt(lambda: os.open("b.key", os.O_RDONLY, dir_fd=top)),
                attempt(lambda: os.stat("../policies", dir_fd=top)),
                attempt(lambda: os.stat("../exeat", dir_fd=top))])""", data)
    assert (data / "a.csv").stat().st_ctime_ns == before.st_ctime_ns


def test_the_broker_opens_nothing_that_the_user_could_not(box, data):
    (data / "a.csv").chmod(0)
    with pytest.raises(PermissionError):
        box.read(data / "a.csv")


def test_a_fifo_among_them_does_not_block_the_broker(box, data):
    os.mkfifo(data / "pipe.csv")
    with pytest.raises(PermissionError):
        box.read(data / "pipe.csv")
    assert box.read(data / "a.csv") == "A rows"


def test_close_on_exec_is_as_the_caller_asked(box, data):
    assert evaluate(box, """
        result([os.get_inheritable(libc.open(args[0].encode(), flags))
                for flags in (0, os.O_CLOEXEC)])""", data / "a.csv") == [True, False]


def test_changing_the_path_during_the_call_never_opens_the_denied_file(box, data, user):
    flipper = compile_program(user, "flipper")
    rounds = [box.output(flipper, "open", "10000", data / "a.csv", data / "b.key").split()
              for _ in range(10)]
    assert 0 < sum(int(successes) for successes, _ in rounds) < 100_000
    assert {forbidden for _, forbidden in rounds} == {"0"}


def test_signals_during_opens_leak_no_descriptor(box, data):
    assert evaluate(box, """
        before = os.listdir("/proc/self/fd")
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        for _ in range(3000):
            with open(args[0]) as file:
                assert file.read() == "A rows"
        signal.setitimer(signal.ITIMER_REAL, 0)
        result(os.listdir("/proc/self/fd") == before)""", data / "a.csv")


def test_opens_are_not_trapped_unless_the_policy_asks(exeat):
    """A stopped broker answers no call."""
    box = exeat.sandbox()
    box.process.signal(signal.SIGSTOP)
    eventually(lambda: box.process.fields()["State"].startswith("T"), lambda: "the broker to stop")
    assert "localhost" in box.read("/etc/hosts")
    box.process.signal(signal.SIGCONT)


@pytest.mark.parametrize("sections, under, complaint", [
    ({"files": {"brokered": ["inside/**"]}}, (), "overlaps"),
    ({"files": {"brokered": ["~/data/**"], "read": ["~/data"]}}, (), "overlaps"),
    ({"files": {"brokered": ["~/data/**"]}, "sandbox": {"nested": True}}, (), "sandbox.nested"),
    ({"files": {"brokered": ["~/data/**"]}}, WITHOUT_LANDLOCK, "needs Landlock"),
], ids=["workspace", "grant", "nested", "no-landlock"])
def test_what_could_be_read_unseen_is_refused_at_the_launch(exeat, user, sections, under,
                                                            complaint):
    user.mkdir("inside")
    user.mkdir("~/data")
    run = exeat("run", *exeat.policy(**sections), "--", "true", under=under)
    assert run.status == FAILURE and complaint in run.stderr
