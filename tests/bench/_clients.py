"""The work: curl and h2load, with the same arguments for every contender but where to connect."""
import re

from ._contest import Contender, Work
from ._origin import LARGE_MIB, NAME, PLAIN_PORT, SMALL_BYTES, SUITE

UNITS_OF_TIME = {"s": 1.0, "ms": 1e-3, "us": 1e-6}


def _credential(contender: Contender) -> list[str]:
    return ["--header", f"Authorization: Bearer {contender.token}"]


def downloads(tls: bool) -> Work:
    """One after another, on one connection."""
    def command(contender: Contender, mebibytes: int) -> list[str]:
        argv = ["curl", "--silent", "--show-error", "--fail", "--http1.1", "--output", "/dev/null",
                "--write-out", r"%{size_download} %{time_total}\n"]
        if tls:
            argv += ["--curves", "P-256", "--tls13-ciphers", SUITE, *_credential(contender)]
        if contender.address:
            argv += ["--connect-to", f"::{contender.address}"]
        if contender.proxy:
            argv += ["--proxytunnel", "--proxy", contender.proxy]
        site = f"https://{NAME}" if tls else f"http://{NAME}:{PLAIN_PORT}"
        return [*argv, f"{site}/large?[1-{mebibytes // LARGE_MIB}]"]

    def seconds(output: str, mebibytes: int) -> float:
        sizes, times = zip(*map(str.split, output.splitlines()))
        assert sum(map(int, sizes)) == mebibytes << 20, output
        return sum(map(float, times))

    return Work("MiB", LARGE_MIB, command, seconds)


def requests(connections: int, keep_alive: bool) -> Work:
    """Each connection has one request under way. h2load never resumes a TLS session."""
    def command(contender: Contender, count: int) -> list[str]:
        argv = ["h2load", "--h1", f"--requests={count}", f"--clients={connections}",
                "--groups=P-256", f"--tls13-ciphers={SUITE}", *_credential(contender)]
        if not keep_alive:
            argv += ["--header", "Connection: close"]
        if contender.address:
            argv += [f"--connect-to={contender.address}"]
        return [*argv, f"https://{NAME}/small"]

    def seconds(output: str, count: int) -> float:
        assert f"status codes: {count} 2xx" in output, output
        assert f"({count * SMALL_BYTES}) data" in output, output
        taken = re.search(r"finished in ([0-9.]+)([mu]?s)", output)
        assert taken, output
        return float(taken[1]) * UNITS_OF_TIME[taken[2]]

    if keep_alive:
        # Long enough for the handshakes at its start to count for little.
        return Work("request", 8 * connections, command, seconds, round_seconds=1.2)
    return Work("connection", 4 * connections, command, seconds)
