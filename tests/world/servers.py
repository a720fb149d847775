"""Real Vault and MinIO, where tests/install-servers has put them."""
import json
import os
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import pytest

from .files import BUNDLE
from .process import Process
from .waiting import DEADLINE, eventually
from .world import World

PREFIX = Path(os.environ.get("EXEAT_TEST_SERVERS", f"/var/tmp/exeat-test-servers-{os.geteuid()}"))
PROGRAMS = PREFIX / "env/bin"


def require_servers() -> None:
    if not (PREFIX / "installed").exists() or PREFIX.lstat().st_uid != os.geteuid():
        pytest.skip("NOT TESTED: real Vault, MinIO and boto3; run tests/install-servers")


def _open(request: urllib.request.Request) -> bytes:
    context = ssl.create_default_context(cafile=BUNDLE)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=context))
    with opener.open(request, timeout=DEADLINE) as response:
        return bytes(response.read())


def _await_health(url: str, server: Process) -> None:
    def healthy() -> bool:
        try:
            _open(urllib.request.Request(url))
        except urllib.error.HTTPError:
            return False
        return True

    eventually(healthy, lambda: f"{url}: {server!r}")


class Vault:
    """A development server, with a second listener for TLS."""

    ADDRESS = "https://vault.test:8200"
    ROOT_TOKEN = "root-token-93b1f07c5ad2"

    def __init__(self, world: World) -> None:
        require_servers()
        address = world.site("vault.test").v4
        world.resolver.set("vault.test", address)
        certificate = world.authority.issue(["vault.test"])
        directory = world.server_directory("vault")
        (directory / "config.hcl").write_text(f"""
            listener "tcp" {{
                address = "{address}:8200"
                tls_cert_file = "{certificate}"
                tls_key_file = "{certificate}"
            }}""")
        server = world.server(
            ["env", f"HOME={directory}", PROGRAMS / "vault", "server", "-dev",
             "-dev-no-store-token", f"-dev-root-token-id={self.ROOT_TOKEN}",
             f"-dev-listen-address={address}:8300", f"-config={directory}/config.hcl"],
            address, 8200)
        server.await_output("Root Token:")

    def call(self, method: str, path: str, **body: object) -> Any:
        answer = _open(urllib.request.Request(
            f"{self.ADDRESS}/v1/{path}", json.dumps(body).encode() if body else None,
            {"X-Vault-Token": self.ROOT_TOKEN}, method=method))
        return json.loads(answer) if answer else None


class Minio:
    URL = "https://s3.test"
    KEY_ID, SECRET_KEY = "MINIOROOTKEYID000001", "minio/root+secret/5e0b7c21d94af6831b0d"

    def __init__(self, world: World) -> None:
        require_servers()
        address = world.site("s3.test").v4
        world.resolver.set("s3.test", address)
        directory = world.server_directory("minio")
        pem = world.authority.issue(["s3.test"]).read_text()
        key_start = pem.index("-----BEGIN PRIVATE")
        (directory / "public.crt").write_text(pem[:key_start])
        (directory / "private.key").write_text(pem[key_start:])
        server = world.server(
            ["env", f"HOME={directory}", f"MINIO_ROOT_USER={self.KEY_ID}",
             f"MINIO_ROOT_PASSWORD={self.SECRET_KEY}", "MINIO_BROWSER=off", "MINIO_UPDATE=off",
             PROGRAMS / "minio", "server", "--quiet", "--address", ":443",
             "--certs-dir", directory, directory / "data"], address, 443)
        _await_health(f"{self.URL}/minio/health/cluster", server)
