"""A name server that stalls, fails, cuts its answers short or sends its clients to a dead port."""
from collections import Counter
from typing import Callable, Optional

from world import World, eventually

from .clients import warm_up
from .gauges import LAZY_DESCRIPTORS, Gauges
from .trial import Trial

HEADER_SIZE = 12
TRUNCATED, SERVFAIL, REFUSED = 0x0200, 2, 5


def bare(answer: bytes, flags: int) -> bytes:
    """The question alone, with these flags as well."""
    question_end = answer.index(b"\0", HEADER_SIZE) + 5
    flags |= int.from_bytes(answer[2:4], "big")
    return (answer[:2] + flags.to_bytes(2, "big") + b"\0\1" + bytes(6)
            + answer[HEADER_SIZE:question_end])


def run(world: World, trial: Trial) -> None:
    # Nothing listens for TCP, so a client that is told to ask there is reset.
    faults: dict[str, Callable[[bytes], Optional[bytes]]] = {
        "silent": lambda answer: None,
        "failing": lambda answer: bare(answer, SERVFAIL),
        "refusing": lambda answer: bare(answer, REFUSED),
        "resetting": lambda answer: bare(answer, TRUNCATED),
        "cutting": lambda answer: answer[:trial.random.randrange(1, len(answer))],
    }
    names = [f"n{number}.{fault}.ok.test"
             for number in range(trial.size(3, 60)) for fault in faults]
    origin = world.web("ok.test", *names,
                       handler=lambda exchange: exchange.respond(headers=[("Connection", "close")]))
    box = world.exeat.sandbox("-q", "-a", "*.ok.test", "-a", "ok.test",
                              env={"RES_OPTIONS": "timeout:1 attempts:1"})
    gauges = Gauges(box.tasks().values())
    warm_up(box)
    earlier = len(origin.connections)
    descriptors = gauges.descriptors()
    world.resolver.tamper = lambda name, answer: faults[name.split(".")[1]](answer)
    clients = [box.http(name) for name in names]
    for client in clients:
        client.send(client.format())
    seen = Counter(client.response().status for client in clients)
    print(f"{len(names)} requests: {dict(seen)}")
    assert set(seen) <= {502, 504} and len(origin.connections) == earlier
    eventually(lambda: set(names) <= {record["host"] for record in box.log.all("connect")},
               lambda: "a record of each failure")
    world.resolver.tamper = None
    assert {client.get().status for client in clients[:len(faults)]} == {200}
    for client in clients:
        client.socket.close()
    gauges.await_descriptors(descriptors + LAZY_DESCRIPTORS)
