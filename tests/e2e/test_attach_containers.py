"""exeat attach, on containers that runc and gVisor's runsc have started."""
import os

import pytest

from checks import CANARY
from guest_checks import GATEWAY
from world.containers import Attachment, Bundle, NamedNamespace
from world.waiting import NESTED

POLICY = ("--allow", "ok.test", "--secret", "TOKEN@api.test")
RUNSC_REFUSAL = "cannot run with network enabled in root network namespace"


def script(denied_address):
    """One curl, because each program takes runsc many seconds to load under emulation."""
    requests = ["http://ok.test/", '-H "Authorization: Bearer $TOKEN" https://api.test/',
                "http://other.test/", f"http://{denied_address}/"]
    each = "-s -o /dev/null -w '%{http_code} '"
    return "exec curl " + " --next ".join(f"{each} {request}" for request in requests)


@pytest.fixture
def origins(world):
    return {name: world.web(f"{name}.test") for name in ("ok", "api", "other")}


def assert_policed(world, origins, attachment, run):
    assert run.finished().stdout.split() == ["200", "200", "000", "000"], run
    assert len(origins["ok"].requests) == 1
    assert [request.header("Authorization") for request in origins["api"].requests] == [
        f"Bearer {CANARY}"]
    assert CANARY not in attachment.env_file.read_text()
    assert origins["other"].connections == [] and "other.test" not in str(world.resolver.queries)
    attachment.log.denial("host-not-allowed", "dns", host="other.test")
    attachment.log.find("connect", decision="deny", host=origins["other"].site.v4)


@pytest.mark.parametrize("who", ["exeat", "root_exeat"], ids=["rootless", "root"])
def test_a_running_runc_container_is_policed(request, world, origins, who):
    exeat = request.getfixturevalue(who)
    bundle = Bundle(exeat.user, "runc")
    handout = exeat.user.mkdir("~/handout")
    bundle.configure(["sleep", "infinity"], shared=[handout])
    attachment = Attachment(exeat, "--pid", str(bundle.start_detached()), *POLICY,
                            env={"TOKEN": CANARY}, handout=handout)
    # It has no resolv.conf, so its queries go to loopback.
    as_net_admin = f"""
        nft flush ruleset && ip route add {origins["other"].site.v4} via {GATEWAY} || exit
    """
    run = bundle.call("exec", *(f"--env={variable}" for variable in attachment.variables),
                      bundle.name, "sh", "-c", as_net_admin + script(origins["other"].site.v4))
    assert_policed(world, origins, attachment, run)
    bundle.call("kill", bundle.name, "KILL").succeeded()
    assert attachment.process.status == 0


@pytest.mark.parametrize("runtime", [
    ["runc"], ["runsc", "--platform=ptrace", "--ignore-cgroups"]], ids=lambda words: words[0])
def test_a_container_starts_in_an_attached_namespace(world, origins, root_exeat, runtime):
    root = root_exeat.user
    namespace = NamedNamespace(root)
    attachment = Attachment(root_exeat, "--netns", namespace.path, *POLICY, env={"TOKEN": CANARY})
    bundle = Bundle(root, *runtime)
    root.write(bundle.rootfs / "etc/resolv.conf", f"nameserver {GATEWAY}\n")
    bundle.configure(["sh", "-c", script(origins["other"].site.v4)], attachment.variables,
                     [attachment.env_file.parent], namespace.path)
    run = bundle.start().finished()
    if RUNSC_REFUSAL in run.stderr and NESTED not in os.environ:
        pytest.skip(f"NOT TESTED: runsc says '{RUNSC_REFUSAL}' of every namespace on this kernel; "
                    "`./dev nested test` runs it on Linux 6.1")
    assert_policed(world, origins, attachment, run)
    namespace.delete()
    assert attachment.process.status == 0
