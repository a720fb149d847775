"""Audit logs that are longer or stranger than a test has time to make exeat write."""
import hashlib
import json
from typing import Iterable, Iterator

from .audit import Record

SANDBOX = "00000000000000aa"
RUN = {"name": "sample", "user": "ada", "machine": "build7", "labels": {"team": "red"},
       "policy_hash": "5" * 64}


def chained(records: Iterable[Record]) -> Iterator[bytes]:
    """Lines, with their newlines. A record may name a sandbox of its own."""
    previous = "0" * 64
    for seq, record in enumerate(records, 1):
        line = json.dumps({"v": 1, "seq": seq, "time": f"2030-01-02T03:04:05.{seq % 10**6:06}Z",
                           "sandbox": SANDBOX, **record, "prev": previous},
                          separators=(",", ":")).encode()
        previous = hashlib.sha256(line).hexdigest()
        yield line + b"\n"


def busy_run(count: int) -> Iterator[Record]:
    """A start, and then the records of one request after another: this many in all."""
    origin: Record = {"host": "api.example.test", "port": 443, "pid": 7, "exe": "/usr/bin/curl"}
    allowed: Record = {"decision": "allow", "rule": "*.example.test", **origin}
    totals: Record = {"bytes_out": 517, "bytes_in": 48213, "duration_ms": 84, **origin}
    cycle: list[Record] = [
        {"event": "exec", "pid": 7, "ppid": 2, "exe": "/usr/bin/curl",
         "args": ["curl", "--silent", "https://api.example.test/v1/items"]},
        {"event": "dns", "decision": "allow", "host": "api.example.test", "type": "A",
         "address": "198.18.0.1"},
        {"event": "connect", "id": 1, "address": "198.51.100.7", "mode": "inspect", **allowed},
        {"event": "request", "id": 2, "method": "GET", "path": "/v1/items", **allowed},
        {"event": "response", "id": 2, "status": 200, **totals},
        {"event": "close", "id": 1, **totals},
    ]
    yield {"event": "start", **RUN}
    for number in range(count - 1):
        yield cycle[number % len(cycle)]
