"""Memory of `exeat serve` (PSS, both processes) with 1,000 clients, each with its own policy."""
import socket
import ssl
import time

from world import Exchange, HttpClient, World
from world.proxy import Proxy, write_clients

CLIENTS = 1000
RULES = 20
RELOADS = 3
TARGET_MIB = 64


def policy_of(number: int, edition: int) -> object:
    """Names, wildcards, ports and paths that no other client has, and a secret."""
    forms = ["host{}.c{}.test", "*.zone{}.c{}.test", "db{}.c{}.test:5432",
             "GET,POST api{}.c{}.test/v1/**"]
    rules = [forms[i % len(forms)].format(i + edition, number) for i in range(RULES - 1)]
    return {"network": {"allow": ["api.test", *rules]},
            "secrets": {"TOKEN": {"from": {"env": f"VALUE{number}"}, "hosts": ["api.test"]}}}


def value_of(number: int) -> str:
    return f"the-value-of-client-{number:020}"


def answer_and_close(exchange: Exchange) -> None:
    exchange.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    exchange.respond(headers=[("Connection", "close")])


def measure(world: World) -> None:
    def configure(edition: int) -> list[str]:
        return list(map(str, write_clients(world.user, **{
            f"c{number}": policy_of(number, edition) for number in range(CLIENTS)})))

    def show(moment: str, since: float) -> None:
        seconds = time.monotonic() - since
        broker, gate = (task.kibibytes("Pss", "smaps_rollup") / 1024
                        for task in (proxy.process, *proxy.process.descendants()))
        print(f"{moment:44}{broker:8.1f}{gate:8.1f}{broker + gate:8.1f}{seconds:9.1f}"
              f"  {'under' if broker + gate < TARGET_MIB else 'OVER'} {TARGET_MIB}", flush=True)

    origin = world.web("api.test", handler=answer_and_close)
    flags = configure(0)
    print(f"{f'MiB, with {RULES} rules and a secret each':44}  broker    gate    both  seconds")
    began = time.monotonic()
    proxy = Proxy(world.exeat, *flags,
                  env={f"VALUE{number}": value_of(number) for number in range(CLIENTS)})
    show("started", began)

    began = time.monotonic()
    trust = ssl.create_default_context(cafile=proxy.env("c0")["NODE_EXTRA_CA_CERTS"])
    for number in range(CLIENTS):
        tunnel = proxy.tunnel("api.test:443", f"c{number}")
        tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        placeholder = proxy.env(f"c{number}")["TOKEN"]
        with trust.wrap_socket(tunnel, server_hostname="api.test") as sock:
            HttpClient(sock, "api.test").get("/", [("Authorization", placeholder)])
        assert origin.requests[number].header("Authorization") == value_of(number)
    show("each has used its secret", began)

    for edition in range(1, RELOADS + 1):
        configure(edition)
        began = time.monotonic()
        assert "error" not in proxy.reload()
        assert len(proxy.log.all("policy", action="amend")) == edition * CLIENTS
        show(f"every policy changed, and reload {edition}", began)
