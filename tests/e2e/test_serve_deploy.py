"""The command lines in deploy/, run as their managers would run them, but without the managers."""
import os
import shlex
import signal
import subprocess
from pathlib import Path

import yaml

from checks import CANARY
from world import HttpClient, eventually
from world.network import HOST_V4, SYSTEM_PATH
from world.proxy import connect, read_env_file, write_clients

DEPLOY = Path(__file__).parents[2] / "deploy"


def await_health(process, address, port):
    def is_healthy():
        assert not process.ends(0), repr(process)
        try:
            with connect(port, address) as sock:
                return HttpClient(sock, "probe").get("/healthz").status == 200
        except ConnectionError:
            return False

    eventually(is_healthy, lambda: f"{process!r} to be healthy")


def test_the_sidecar_works_with_the_capabilities_that_it_asks_for(world, root_exeat, user):
    api = world.web("api.test")
    settings, pod = yaml.safe_load_all((DEPLOY / "sidecar.yaml").read_text())
    [sidecar], [workload] = pod["spec"]["initContainers"], pod["spec"]["containers"]
    root = root_exeat.user
    root.cleanup.callback(subprocess.run, ["nft", "flush", "ruleset"], check=True,
                          env={"PATH": SYSTEM_PATH})
    for mount in sidecar["volumeMounts"]:
        volume = root.mkdir(f"~{mount['mountPath']}")
        os.chown(volume, 0, user.gid)
        volume.chmod(0o2777)
    policy = settings["data"]["policy.yaml"].replace("api.github.com", "api.test")
    root.write("~/etc/exeat/policy.yaml", policy)
    added = sidecar["securityContext"]["capabilities"]["add"]
    granted = "".join(f",+{name.lower()}" for name in added)

    process = root_exeat.start(
        "serve", *(word.replace("=/", f"={root.home}/") for word in sidecar["args"]),
        under=["setpriv", f"--bounding-set=-all{granted}", "--no-new-privs", "--"],
        env={"GITHUB_TOKEN": CANARY})
    with world.internet.entered():
        await_health(process, HOST_V4, sidecar["ports"][0]["containerPort"])
    command = [word.replace("/run/", f"{root.home}/run/") for word in workload["command"]]
    user.run(*command, "sh", "-c", 'curl -fsS -H "Authorization: $GITHUB_TOKEN" https://api.test/')
    assert api.requests[0].header("Authorization") == CANARY
    process.signal(signal.SIGTERM)
    assert process.status == 0


def test_the_units_command_serves_its_clients(world, exeat, user):
    world.web("ok.test")
    unit = (DEPLOY / "exeat.service").read_text().replace("\\\n", " ")
    [line] = [line for line in unit.splitlines() if line.startswith("ExecStart=")]
    write_clients(user, ann={"network": {"allow": ["ok.test"]}})
    user.mkdir("~/var/log/exeat")
    process = exeat.start(*(word.replace("=/etc/exeat/", "=/serve/").replace("=/", f"={user.home}/")
                            for word in shlex.split(line)[1:]))
    await_health(process, "127.0.0.1", 15109)
    env = read_env_file(user.path("~/serve/ann.env"))
    assert user.run("curl", "-fsS", "https://ok.test/", env=env) == "hello\n"
    process.signal(signal.SIGTERM)
    assert process.status == 0
