"""git's own HTTP backend, behind a recording origin."""
import base64
import subprocess
from pathlib import Path
from typing import Optional

from .http_origin import Exchange, Handler
from .network import SYSTEM_PATH
from .waiting import DEADLINE


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def git(directory: Path, *args: str) -> str:
    return subprocess.run(["git", *args], cwd=directory, env={"PATH": SYSTEM_PATH}, check=True,
                          stdout=subprocess.PIPE, text=True, timeout=DEADLINE).stdout


def git_backend(root: Path, authorization: Optional[str]) -> Handler:
    """Serve a new, empty /repo.git to requests with exactly this Authorization header."""
    git(root, "init", "--quiet", "--bare", "--initial-branch=main", "repo.git")

    def handle(exchange: Exchange) -> None:
        request = exchange.request
        if request.header("Authorization") != authorization:
            exchange.respond(status=401, headers=[("WWW-Authenticate", 'Basic realm="git"')])
            return
        path, _, query = request.target.partition("?")
        env = {
            "PATH": SYSTEM_PATH, "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester", "REQUEST_METHOD": request.method, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": request.header("Content-Type") or "",
            "HTTP_CONTENT_ENCODING": request.header("Content-Encoding") or "",
            "GIT_PROTOCOL": request.header("Git-Protocol") or "",
        }
        output = subprocess.run(["git", "http-backend"], input=exchange.read_body(), env=env,
                                stdout=subprocess.PIPE, timeout=DEADLINE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(fields.pop("Status", "200").split()[0])
        fields.pop("Content-Length", None)
        exchange.respond(body, status, list(fields.items()))

    return handle
