"""Real servers other than web servers: sshd, PostgreSQL, squid, gRPC and WebSocket."""
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Sequence

from .git_server import git
from .guest import PYTHON
from .network import SYSTEM_PATH
from .process import Argument
from .waiting import DEADLINE, eventually
from .world import World

PROXY_PORT = 3128

GRPC_SERVER = """
import sys, grpc
from concurrent.futures import ThreadPoolExecutor
def chat(requests, context):
    for request in requests:
        yield request.upper()
    with open(sys.argv[3], "a") as seen:
        print(dict(context.invocation_metadata()).get("authorization"), file=seen)
    context.set_trailing_metadata([("farewell", "done")])
server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
    "test.Echo", {"Chat": grpc.stream_stream_rpc_method_handler(chat)})])
pem = open(sys.argv[2], "rb").read()
server.add_secure_port(sys.argv[1] + ":443", grpc.ssl_server_credentials([(pem, pem)]))
server.start()
server.wait_for_termination()
"""

WEBSOCKET_SERVER = """
import asyncio, ssl, sys, websockets
async def chat(socket):
    with open(sys.argv[3], "a") as seen:
        print(socket.request_headers.get("Authorization"), file=seen)
    await socket.send("welcome")
    async for message in socket:
        await socket.send(message.upper())
async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    async with websockets.serve(chat, sys.argv[1], 443, ssl=context):
        await asyncio.Future()
asyncio.run(main())
"""


def run(*argv: Argument, cwd: Path = Path("/")) -> str:
    """Run a tool as the harness, to prepare something."""
    done = subprocess.run(argv, cwd=cwd, env={"PATH": SYSTEM_PATH, "HOME": str(cwd)}, text=True,
                          capture_output=True, timeout=4 * DEADLINE)
    assert done.returncode == 0, done
    return done.stdout


def _as_user(world: World) -> list[str]:
    """These servers refuse to run as root, or would need a system account if they did."""
    if os.geteuid() != 0:
        return ["setpriv", "--inh-caps=-all", "--ambient-caps=-all", "--"]
    return ["setpriv", f"--reuid={world.user.uid}", f"--regid={world.user.gid}", "--clear-groups",
            "--"]


def _users_directory(world: World, name: str) -> Path:
    directory = world.server_directory(name)
    os.chown(directory, world.user.uid, world.user.gid)
    return directory


def start_python_server(world: World, name: str, source: str) -> Path:
    """Serve TLS on port 443. The returned file gets each call's Authorization value."""
    seen, address = world.server_directory(name) / "seen", world.site(name).v4
    world.server([PYTHON, "-c", source, address, world.authority.issue([name]), seen], address, 443)
    return seen


def start_sshd(world: World, name: str) -> Path:
    """Serve the returned git repository to the user, who gets a key and known_hosts in ~/.ssh."""
    directory, address, user = _users_directory(world, name), world.site(name).v4, world.user
    key = user.mkdir("~/.ssh") / "id_ed25519"
    for path in (key, directory / "host_key"):
        user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    user.write("~/.ssh/known_hosts", f"{name} {(directory / 'host_key.pub').read_text()}")
    user.run("git", "init", "-q", "--bare", "-b", "main", directory / "repo.git")
    with world.internet.entered():
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    options = {"ListenAddress": address, "HostKey": directory / "host_key", "PidFile": "none",
               "AuthorizedKeysFile": f"{key}.pub", "StrictModes": "no", "UsePAM": "no"}
    world.server([*_as_user(world), "/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null",
                  *(f"-o{option}={value}" for option, value in options.items())], address, 22)
    return directory / "repo.git"


def head_of(repository: Path) -> str:
    return git(repository, "-c", "safe.directory=*", "--git-dir=.", "rev-parse", "main")


def start_postgres(world: World, name: str, password: str) -> None:
    """Admit the role postgres with this password, over TLS only."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    directory, address = _users_directory(world, name), world.site(name).v4
    data, certificate = directory / "data", directory / "server.pem"
    (directory / "password").write_text(password)
    shutil.move(world.authority.issue([name]), certificate)
    os.chown(certificate, world.user.uid, world.user.gid)
    run(*_as_user(world), programs / "initdb", "--no-sync", "-U", "postgres", "--pwfile",
        directory / "password", data)
    (data / "pg_hba.conf").write_text("hostssl all all all scram-sha-256\n")
    settings = {"listen_addresses": address, "unix_socket_directories": "", "ssl": "on",
                "ssl_cert_file": certificate, "ssl_key_file": certificate,
                "dynamic_shared_memory_type": "mmap"}
    server = world.server([*_as_user(world), programs / "postgres", "-D", data,
                           *(f"--{key}={value}" for key, value in settings.items())], address, 5432)
    eventually(lambda: "ready to accept" in server.stderr, lambda: f"PostgreSQL: {server!r}")
    # Killed outright, it would leave its System V segment behind.
    world.user.cleanup.callback(server.ends)
    world.user.cleanup.callback(server.signal, signal.SIGQUIT)


def start_squid(world: World, name: str, account: str, password: str,
                knows: Sequence[str]) -> Path:
    """A proxy that wants a password, and can find the sites in `knows`. Returns its log."""
    directory, address = _users_directory(world, name), world.site(name).v4
    hashed = run("openssl", "passwd", "-apr1", password)
    (directory / "passwords").write_text(f"{account}:{hashed}")
    (directory / "hosts").write_text("".join(f"{world.site(host).v4} {host}\n" for host in knows))
    (directory / "squid.conf").write_text(f"""
        http_port {address}:{PROXY_PORT}
        visible_hostname {name}
        auth_param basic program /usr/lib/squid/basic_ncsa_auth {directory}/passwords
        acl staff proxy_auth REQUIRED
        http_access allow staff
        http_access deny all
        hosts_file {directory}/hosts
        logformat brief %un %rm %ru %>Hs
        access_log stdio:{directory}/access.log brief
        cache_log {directory}/cache.log
        cache deny all
        cache_effective_user {pwd.getpwuid(world.user.uid).pw_name}
        pid_filename none
        pinger_enable off
        netdb_filename none
        max_filedescriptors 1024
    """)
    # Its shared memory goes to a /dev/shm that ends with it.
    world.server(["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /dev/shm; exec "$@"', "-",
                  *_as_user(world), "squid", "-N", "-d1", "-f", directory / "squid.conf"],
                 address, PROXY_PORT)
    return directory / "access.log"
