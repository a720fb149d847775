"""What the workload can see and change."""
import os
import signal

import pytest

from checks import CANARY, FAILURE

CREDENTIALS = ["~/.ssh/id_ed25519", "~/.aws/credentials", "~/.netrc", "~/.config/gh/hosts.yml",
               "~/other-project/.env"]


def assert_unreadable(box, path):
    assert CANARY not in box.run("cat", path).stdout


def assert_unwritable(box, path):
    with pytest.raises(OSError):
        box.write(path, "changed")


def tree(directory):
    return {path: (path.lstat().st_mode, path.lstat().st_mtime_ns)
            for path in (directory, *directory.rglob("*"))}


def test_the_workspace_is_writable_at_its_own_path(exeat, user):
    user.write("given", "from outside")
    box = exeat.sandbox()
    assert box.output("pwd") == f"{user.workspace}\n"
    box.output("sh", "-c", "mkdir made && mv given made/moved")
    assert user.path("made/moved").read_text() == "from outside"


@pytest.mark.parametrize("name", ["other", "with space, colon: and 'quotes'", "caf\u00e9\nline"])
def test_another_workspace_can_be_named(exeat, user, name):
    user.write("here", CANARY)
    workspace = user.mkdir(f"~/{name}")
    box = exeat.sandbox("--workspace", workspace)
    box.write("file", "text")
    assert (workspace / "file").read_text() == "text"
    assert_unreadable(box, user.path("here"))


def test_the_home_is_empty_and_private(exeat, user):
    files = [user.write(path, CANARY) for path in CREDENTIALS]
    box = exeat.sandbox()
    assert box.env["HOME"] == str(user.home)
    assert box.listdir(user.home) == ["project"]
    for file in files:
        assert_unreadable(box, file)
    box.write(user.home / ".bashrc", "inside")
    assert not user.path("~/.bashrc").exists()


@pytest.mark.parametrize("directory", ["/tmp", "/dev/shm"])
def test_scratch_space_is_empty_and_private(exeat, directory):
    box, other = exeat.sandbox(), exeat.sandbox()
    name = f"{directory}/exeat-test-{os.urandom(8).hex()}"
    box.write(name, "inside")
    assert box.read(name) == "inside"
    assert other.listdir(directory) == []
    assert not os.path.exists(name)


def test_the_system_is_read_only(exeat):
    box = exeat.sandbox()
    for path in ("/", "/usr", "/usr/bin", "/etc", "/etc/passwd", "/etc/ssl/certs"):
        assert box.output("python3", "-Sc", f"""if True:
            import os
            print(os.statvfs("{path}").f_flag & os.ST_RDONLY)""") == "1\n", path


def test_dev_is_minimal_and_works(exeat):
    box = exeat.sandbox()
    devices = box.output("find", "/dev", "-type", "b,c", "-printf", "%f\n").split()
    assert set(devices) <= {"null", "zero", "full", "random", "urandom", "tty", "ptmx"}
    box.output("sh", "-c", "head -c1 /dev/urandom /dev/zero >/dev/null")
    assert box.output("bash", "-c", "cat <(echo a) /dev/stdin <<<b") == "a\nb\n"
    box.output("python3", "-c", "import os; os.openpty()")


def test_only_harmless_variables_are_passed(exeat):
    harmless = {"TERM": "xterm", "LANG": "C.UTF-8", "LC_TIME": "C"}
    private = dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "ANYTHING"], CANARY)
    env = exeat.sandbox(env={**harmless, **private}).env
    assert harmless.items() <= env.items()
    assert "/usr/bin" in env["PATH"].split(":")
    assert CANARY not in repr(env)
    assert [name for name in env if "proxy" in name.lower()] == []


def test_variables_can_be_passed_and_set(exeat):
    policy = exeat.policy(env={"pass": ["EDITOR", "UNSET"], "set": {"CI": "1", "MODE": "early"}})
    env = exeat.sandbox(*policy, "-e", "PAGER", "-e", "MODE=a=b",
                        env={"EDITOR": "ed", "PAGER": "more"}).env
    assert {"EDITOR": "ed", "PAGER": "more", "CI": "1", "MODE": "a=b"}.items() <= env.items()
    assert "UNSET" not in env


@pytest.mark.parametrize("through", ["flags", "policy"])
def test_grants_give_what_they_say_and_no_more(exeat, user, through):
    readable, config = user.write("~/data/file", "data"), user.write("~/.gitconfig", "config")
    scratch, neighbour = user.mkdir("~/scratch"), user.write("~/data2/file", CANARY)
    flags = ["--read", readable.parent, "--read", config, "--write", scratch]
    if through == "policy":
        flags = exeat.policy(files={"read": ["~/data", "~/.gitconfig"], "write": ["~/scratch"]})
    box = exeat.sandbox(*flags)
    assert (box.read(readable), box.read(config)) == ("data", "config")
    for path in (readable, config, readable.parent / "new"):
        assert_unwritable(box, path)
    box.write(scratch / "new", "made")
    assert (scratch / "new").read_text() == "made"
    assert_unreadable(box, neighbour)


def test_a_grant_can_appear_at_another_path(exeat, user):
    source, results = user.write("~/data/file", "data"), user.mkdir("~/results")
    box = exeat.sandbox("--read", f"{source.parent}:/input", "--write", f"{results}:/output")
    box.output("cp", "/input/file", "/output/")
    assert (results / "file").read_text() == "data"
    assert box.run("test", "-e", source).returncode == 1


@pytest.mark.parametrize("order", [1, -1])
def test_the_deeper_grant_wins_in_either_order(exeat, user, order):
    inner = user.mkdir("~/data/out")
    grants = [("--read", inner.parent), ("--write", inner)][::order]
    box = exeat.sandbox(*grants[0], *grants[1])
    box.write(inner / "new", "made")
    assert (inner / "new").exists()
    assert_unwritable(box, inner.parent / "new")


def test_hidden_files_and_directories_cannot_be_read_changed_or_uncovered(exeat, user):
    hidden = [user.write(path, CANARY) for path in (".env", "keys/id", "deep/er/.env")]
    user.write("notes", "public")
    box = exeat.sandbox(*exeat.policy(files={"hide": [".env", "keys", "deep/er/.env", "absent"]}))
    box.run("sh", "-c", """
        for file in .env keys/id deep/er/.env; do ln $file link; echo >$file; rm -f $file; done
        mv .env a; mv keys b; umount .env""")
    assert box.run("grep", "-r", CANARY, ".").stdout == ""
    assert box.read("notes") == "public"
    assert [file.read_text() for file in hidden] == [CANARY] * 3
    assert exeat.sandbox().read(".env") == CANARY


@pytest.mark.parametrize("hidden, files, place", [
    ("data", {"read": ["~/data/sub/key"]}, "~/data/sub/key"),
    ("data", {"read": ["~/data/sub/key:/mnt/key"]}, "/mnt/key"),
    ("data", {"write": ["~/data/sub"]}, "~/data/sub/key"),
    ("data", {"brokered": ["~/data/sub/*"]}, "~/data/sub/key"),
    ("data/sub", {"brokered": ["~/data/**"]}, "~/data/sub/key"),
    ("data/sub/key", {"brokered": ["~/data/**"]}, "~/data/sub/key"),
])
def test_no_grant_shows_what_is_hidden(exeat, user, hidden, files, place):
    user.write("~/data/sub/key", CANARY)
    for hide, expected in (([], CANARY), ([f"~/{hidden}"], "")):
        run = exeat("run", *exeat.policy(files={**files, "hide": hide}), "sh", "-c",
                    f"cat {place}; true")
        assert run.succeeded() == expected


def test_a_workspace_within_a_hidden_directory_is_refused(exeat, user):
    run = exeat("run", *exeat.policy(files={"hide": ["~/data"]}), "--workspace",
                user.mkdir("~/data/sub"), "true")
    assert run.status == 125 and "which is hidden" in run.stderr


@pytest.mark.parametrize("files", [
    {"read": ["~/.local/state/exeat/log-key.pem"]}, {"write": ["~/.local/state/exeat/logs"]},
    {"brokered": ["~/.local/state/exeat/log-key.pem"]}])
def test_no_grant_opens_a_part_of_the_state_folder(exeat, files):
    exeat("run", "true").succeeded()
    run = exeat("run", *exeat.policy(files=files), "sh", "-c",
                "cat ~/.local/state/exeat/*.pem ~/.local/state/exeat/logs/*; true")
    assert run.succeeded() == "" and "Permission denied" in run.stderr


def test_a_hidden_file_cannot_be_moved_to_where_the_next_run_would_show_it(exeat, user):
    user.write("config/.env", CANARY)
    policy = exeat.policy(files={"hide": ["config/.env"]})
    exeat("run", *policy, "--", "mv", "config", "moved")
    assert exeat.sandbox(*policy).run("grep", "-r", CANARY, ".").stdout == ""


def test_links_of_every_kind_in_the_workspace_start_and_lead_nowhere_new(exeat, user):
    user.write("directory/file", "text")
    links = {"to-file": "directory/file", "to-directory": "directory", "dangling": "missing",
             "loop": "loop", "outside": user.write("~/.ssh/id", CANARY), "up": ".."}
    for name, target in links.items():
        user.symlink(name, target)
    box = exeat.sandbox(*exeat.policy(files={"hide": ["dangling", "loop"]}))
    assert box.read("to-file") == box.read("to-directory/file") == "text"
    assert_unreadable(box, "outside")
    assert_unreadable(box, "up/.ssh/id")


@pytest.mark.parametrize("kind", ["hide", "read"])
def test_a_protected_link_covers_both_itself_and_its_target(exeat, user, kind):
    target = user.write("real/settings", CANARY)
    link = user.symlink("settings", "real/settings")
    box = exeat.sandbox(*exeat.policy(files={kind: ["settings"]}))
    for path in (link, target):
        assert (CANARY in box.run("cat", path).stdout) == (kind == "read")
    box.run("sh", "-c", "echo >settings; echo >real/settings; ln -sfn other settings; rm settings")
    assert target.read_text() == CANARY
    assert os.readlink(link) == "real/settings"


def test_nothing_is_created_in_the_workspace(exeat, user):
    user.write(".env", CANARY)
    user.run("git", "init", "-q")
    status = ["git", "--no-optional-locks", "status", "--porcelain", "--ignored"]
    before = tree(user.workspace), user.run(*status)
    policy = exeat.policy(files={"hide": [".env", "absent", "no/such/file"]})
    box = exeat.sandbox(*policy, "-s", "TOKEN@api.test", env={"TOKEN": CANARY})
    assert (tree(user.workspace), user.run(*status)) == before
    assert box.listdir(".") == [".env", ".git"]
    tasks = box.process.descendants()
    box.process.signal(signal.SIGKILL)
    box.await_status()
    assert all(task.ends() for task in tasks)
    assert (tree(user.workspace), user.run(*status)) == before


def test_no_mount_of_the_sandbox_appears_on_the_host(exeat, user):
    before = user.run("cat", "/proc/self/mountinfo")
    exeat.sandbox()
    assert user.run("cat", "/proc/self/mountinfo") == before


@pytest.mark.parametrize("directory", ["/", "/home", "~/"])
def test_a_workspace_that_holds_the_home_is_refused(exeat, directory):
    run = exeat("run", "--", "echo", "ran", cwd=directory)
    assert (run.status, run.stdout) == (FAILURE, "")
    assert "--write" in run.stderr


def test_the_home_can_be_the_workspace_when_granted_but_the_log_stays_out_of_reach(exeat, user):
    run = exeat("run", "--write", user.home, "--", "sh", "-c",
                "touch made; cat .local/state/exeat/logs/*; true", cwd="~/")
    assert run.succeeded() == ""
    assert user.path("~/made").exists()
