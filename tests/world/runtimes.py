"""One small HTTPS client for each TLS stack. It fetches a URL, and prints what it got."""
import os
import shutil
from functools import cache
from pathlib import Path

from .files import STATE, TRUST
from .services import run
from .world import World

JAVA_STORE = TRUST / "java/cacerts"
WORLD_ROOT = TRUST / "world.pem"

GO = """package main
import ("io"; "log"; "net/http"; "os")
func main() {
    response, err := http.Get(os.Args[1])
    if err != nil { log.Fatal(err) }
    io.Copy(os.Stdout, response.Body)
}"""

JAVA = """import java.net.http.*;
public class Fetch { public static void main(String[] args) throws Exception {
    System.out.print(HttpClient.newHttpClient().send(
        HttpRequest.newBuilder(java.net.URI.create(args[0])).build(),
        HttpResponse.BodyHandlers.ofString()).body());
    System.exit(0);
}}"""

# Chromium's own sandbox needs the user namespaces that only sandbox.nested allows.
CHROMIUM = ("chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run "
            "--disable-background-networking --disable-component-update --disable-sync "
            "--user-data-dir=$(mktemp -d) --dump-dom")

COMMANDS = {
    "curl": "curl -fsS",
    "wget": "wget -O-",
    "python-ssl": "/usr/bin/python3 -c 'import sys, urllib.request as web; "
                  "print(web.urlopen(sys.argv[1]).read().decode())'",
    "python-requests": "/usr/bin/python3 -c 'import sys, requests; "
                       "print(requests.get(sys.argv[1]).text)'",
    "node": "node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)'",
    "go": "./fetch",
    "java": "java -Xshare:auto -XX:TieredStopAtLevel=1 Fetch",
    "chromium": CHROMIUM,
}


@cache
def _built(name: str, source: str, *command: str) -> Path:
    directory = STATE / f"built-{name}"
    directory.mkdir()
    (directory / name).write_text(source)
    run(*command, name, cwd=directory)
    return directory


def install_java_store(world: World, kind: str = "JKS", root: Path = WORLD_ROOT) -> None:
    """The world's host has none, since its /etc/ssl/certs is its own."""
    JAVA_STORE.parent.mkdir()
    world.user.cleanup.callback(shutil.rmtree, JAVA_STORE.parent)
    run("keytool", "-importcert", "-noprompt", "-storetype", kind, "-storepass", "changeit",
        "-keystore", JAVA_STORE, "-file", root)
    os.chmod(JAVA_STORE, 0o644)


def fetcher(world: World, runtime: str) -> list[str]:
    """The command, less its URL. What it needs is put in the workspace."""
    if runtime == "go":
        shutil.copy(_built("fetch.go", GO, "go", "build") / "fetch", world.user.workspace)
    if runtime == "java":
        shutil.copy(_built("Fetch.java", JAVA, "javac") / "Fetch.class", world.user.workspace)
        if not JAVA_STORE.exists():
            install_java_store(world)
    return ["/bin/sh", "-c", f'exec {COMMANDS[runtime]} "$1"', "-"]
