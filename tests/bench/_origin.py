"""The one nginx that every contender fetches from."""
import base64
import os
import secrets

from world import World
from world.nginx import start_nginx
from world.process import Task

NAME = "api.test"
# Port 80 is always read request by request, so plain bulk traffic has a port of its own.
PLAIN_PORT = 8080
LARGE_MIB, SMALL_BYTES = 64, 1024
SUITE = "TLS_AES_128_GCM_SHA256"


class Origin:
    """Over TLS it serves only those who bring its token, which no client is given."""

    def __init__(self, world: World) -> None:
        self.address = world.site(NAME).v4
        self.token = "ghp_" + secrets.token_hex(18)
        world.resolver.set(NAME, self.address)
        html = start_nginx(world, NAME, f"""
            listen {self.address}:{PLAIN_PORT};
            ssl_protocols TLSv1.3;
            ssl_ecdh_curve prime256v1;
            ssl_conf_command Ciphersuites {SUITE};
            ssl_conf_command NumTickets 0;
            sendfile on;
            open_file_cache max=8;
            keepalive_requests 100000000;
            set $brings "$scheme $http_authorization";
            if ($brings !~ "^(http |https Bearer {self.token})$") {{ return 401; }}""")
        # Text in a token's own alphabet, which gives exeat's scrubbing the most false starts.
        text = base64.b64encode(os.urandom(LARGE_MIB * 3 << 18))
        (html / "large").write_bytes(text)
        (html / "small").write_bytes(text[:SMALL_BYTES])
        self.task = next(task for task in Task(os.getpid()).descendants() if task.name == "nginx")
