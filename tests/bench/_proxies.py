"""The peers that are proxies. Each has one worker and writes its access log to a file.

One that inspects verifies the origin's certificate, puts the token in, keeps its connections to the
origin and, like exeat, issues no session tickets where it can be told not to.
"""
import itertools
import socket
from typing import Callable, Sequence

from world import World
from world.files import BUNDLE
from world.nginx import TEMPORARY_KINDS
from world.process import Argument, Process
from world.waiting import eventually

from ._contest import Contender
from ._origin import NAME, PLAIN_PORT, Origin

# What exeat itself uses, for the peers marked "tuned". The others keep their defaults.
BUFFER_BYTES, PIPE_BYTES = 64 << 10, 1 << 20

_ports = itertools.count(9000)


class Proxies:
    def __init__(self, world: World, origin: Origin) -> None:
        self._user, self._origin = world.user, origin
        self._clients = world.unconfined()
        pem = world.authority.issue([NAME]).read_text()
        self._certificate = self._user.write("~/site.pem", pem)

    def _start(self, name: str, port: int, argv: Sequence[Argument],
               logged: Callable[[Process], int] = lambda process: len(process.output)) -> Contender:
        def listening() -> bool:
            assert not process.ends(0), repr(process)
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        process = self._user.start(*argv, env={"PYTHONUNBUFFERED": "1"})
        eventually(listening, lambda: f"{name} to listen: {process!r}")
        return Contender(name, self._clients, [process, *process.descendants()],
                         lambda: logged(process), address=f"127.0.0.1:{port}")

    def haproxy(self, inspects: bool, tuned: bool = False) -> Contender:
        port = next(_ports)
        inspecting = f"""
            mode http
            option httplog
            http-reuse always
            bind 127.0.0.1:{port} ssl crt {self._certificate} curves P-256 no-tls-tickets
            http-request set-header Authorization "Bearer {self._origin.token}"
            server origin {self._origin.address}:443 ssl verify required ca-file {BUNDLE} \
                   sni str({NAME}) verifyhost {NAME}"""
        relaying = f"""
            mode tcp
            option tcplog
            option splice-request
            option splice-response
            bind 127.0.0.1:{port}
            server origin {self._origin.address}:{PLAIN_PORT}"""
        configuration = self._user.write(f"~/haproxy-{port}.cfg", f"""
            global
            nbthread 1
            maxconn 256
            tune.ssl.cachesize 0
            {f"tune.bufsize {BUFFER_BYTES}" if tuned else ""}
            {f"tune.pipesize {PIPE_BYTES}" if tuned else ""}
            listen proxy
            log stdout format raw local0
            timeout connect 30s
            timeout client 10m
            timeout server 10m
            {inspecting if inspects else relaying}\n""")
        return self._start("HAProxy, tuned" if tuned else "HAProxy", port,
                           ["/usr/sbin/haproxy", "-db", "-f", configuration])

    def nginx(self, tuned: bool = False) -> Contender:
        port = next(_ports)
        directory = self._user.mkdir(f"~/nginx-{port}")
        self._user.write(directory / "nginx.conf", f"""
            daemon off;
            master_process off;
            pid nginx.pid;
            events {{}}
            http {{
                access_log access.log;
                {" ".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY_KINDS)}
                upstream origin {{
                    server {self._origin.address}:443;
                    keepalive 64;
                    keepalive_requests 100000000;
                }}
                server {{
                    listen 127.0.0.1:{port} ssl;
                    keepalive_requests 100000000;
                    ssl_certificate {self._certificate};
                    ssl_certificate_key {self._certificate};
                    ssl_protocols TLSv1.3;
                    ssl_ecdh_curve prime256v1;
                    ssl_conf_command NumTickets 0;
                    location / {{
                        proxy_pass https://origin;
                        proxy_http_version 1.1;
                        proxy_max_temp_file_size 0;
                        {f"proxy_buffer_size {BUFFER_BYTES}; proxy_buffers 4 {BUFFER_BYTES};"
                         if tuned else ""}
                        proxy_set_header Connection "";
                        proxy_set_header Host {NAME};
                        proxy_set_header Authorization "Bearer {self._origin.token}";
                        proxy_ssl_protocols TLSv1.3;
                        proxy_ssl_name {NAME};
                        proxy_ssl_server_name on;
                        proxy_ssl_verify on;
                        proxy_ssl_trusted_certificate {BUNDLE};
                    }}
                }}
            }}""")
        return self._start("nginx, tuned" if tuned else "nginx", port,
                           ["/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", "nginx.conf"],
                           lambda _: (directory / "access.log").stat().st_size)

    def squid(self, inspects: bool) -> Contender:
        """Debian's is built with GnuTLS, and can end TLS only as a reverse proxy."""
        port = next(_ports)
        log = self._user.write(f"~/squid-{port}.log", "")
        inspecting = f"""
            https_port 127.0.0.1:{port} accel tls-cert={self._certificate}
            cache_peer {self._origin.address} parent 443 0 originserver no-query no-digest \
                       no-netdb-exchange tls tls-cafile={BUNDLE} tls-domain={NAME}
            request_header_access Authorization deny all
            request_header_add Authorization "Bearer {self._origin.token}" all"""
        configuration = self._user.write(f"~/squid-{port}.conf", f"""
            pid_filename none
            cache_log /dev/null
            access_log stdio:{log}
            cache deny all
            cache_mem 0
            pinger_enable off
            max_filedescriptors 1024
            visible_hostname squid.test
            http_access allow all
            {inspecting if inspects else f"http_port 127.0.0.1:{port}"}\n""")
        squid = self._start("squid", port, ["/usr/sbin/squid", "-N", "-n", f"bench{port}", "-d1",
                                            "-f", configuration], lambda _: log.stat().st_size)
        if not inspects:
            squid.address, squid.proxy = None, squid.address
        return squid

    def mitmproxy(self) -> Contender:
        port = next(_ports)
        return self._start("mitmproxy", port, [
            "mitmdump", "--mode", f"reverse:https://{NAME}", "--listen-host", "127.0.0.1",
            "--listen-port", str(port), "--certs", self._certificate,
            "--set", f"ssl_verify_upstream_trusted_ca={BUNDLE}", "--set", "stream_large_bodies=64k",
            "--modify-headers", f"/~q/Authorization/Bearer {self._origin.token}"])
