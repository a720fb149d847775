"""The same tests with --vm and without, and what root in a guest cannot do."""
import pytest

from guest_checks import AnyWorkload, RootInAGuest, stage
from workspace_checks import await_on_host
from world.network import SYSTEM_PATH
from world.shell import LOOP, Shell

STATUS = 42
GIT = "git -c user.name=Tester -c user.email=tester@ok.test"


@pytest.fixture(scope="class")
def on(request, empty_world, vm_flags, cache_of):
    def start(exeat, flags, env):
        if request.cls.as_root:
            exeat, env = empty_world.exeat_as_root(), {**env, "PATH": SYSTEM_PATH}
        exeat.user.run("git", "init", "--quiet")
        return Shell(exeat, [*flags, *(vm_flags if request.cls.in_vm else [])],
                     ["sh", "-c", f"{LOOP}; exit {STATUS}"], env={**env, **cache_of(exeat.user)})

    with stage(empty_world, start) as staged:
        yield staged


class Launcher(AnyWorkload):
    as_root = False

    def test_it_runs_on_the_kernel_that_was_asked_for(self, on):
        boot = "/proc/sys/kernel/random/boot_id"
        with open(boot) as ours:
            assert (on.shell.output(f"cat {boot}") != ours.read()) == self.in_vm

    def test_a_commit_reaches_the_workspace(self, on):
        on.shell.output(f"echo text >file && git add file && {GIT} commit --quiet -m inside")
        assert on.user.run("git", "log", "--format=%s") == "inside\n"
        assert on.user.run("git", "status", "--porcelain") == ""
        assert on.user.path("file").stat().st_uid == on.user.uid

    def test_nothing_else_of_the_hosts_can_be_read_or_changed(self, on):
        on.user.write("~/private", "private")
        for attempt in ("cat ~/private", "touch /usr/new", "rm .git/config"):
            assert on.shell.run(attempt).status == 1, attempt

    def test_guarded_files_are_read_back_and_held(self, on):
        for path in (".git/hooks/pre-push", ".envrc"):
            on.shell.output(f"echo planted >{path}")
            await_on_host(on.user, path, None, "")
            assert on.shell.output(f"sed -i s/ed/s/ {path}; cat {path}; rm {path}") == "plants\n"

    # The last of its class, because it ends the workload.
    def test_the_exit_status_is_the_commands(self, on):
        assert on.shell.finish() == STATUS
        on.log.find("exit", status=STATUS)


class TestNamespaces(Launcher):
    in_vm = False


class TestVm(Launcher):
    in_vm = True


class TestRootInAVm(RootInAGuest):
    in_vm = as_root = True
