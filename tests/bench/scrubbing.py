"""Inspected downloads from nginx, with and without a secret to scrub from them."""
import base64
import os
import secrets
import statistics

from world import World
from world.nginx import start_nginx

ROUNDS, MEBIBYTES = 15, 256


def measure(world: World) -> None:
    # Text in a token's own alphabet, which gives the search the most false starts.
    text = base64.b64encode(os.urandom(MEBIBYTES * 3 << 18))
    (start_nginx(world, "api.test") / "file").write_bytes(text)
    boxes = {
        "inspected": world.exeat.sandbox("--inspect", "--allow", "api.test"),
        "and scrubbed": world.exeat.sandbox("--secret", "TOKEN@api.test",
                                            env={"TOKEN": "ghp_" + secrets.token_hex(18)}),
    }
    speeds: dict[str, list[float]] = {name: [] for name in boxes}
    for _ in range(ROUNDS):
        for name, box in boxes.items():
            speed = box.output("curl", "--silent", "--fail", "--http1.1", "--output", "/dev/null",
                               "--header", f"Authorization: Bearer {box.env.get('TOKEN', '-')}",
                               "--write-out", "%{speed_download}", "https://api.test/file")
            speeds[name].append(float(speed) / (1 << 20))
    baseline = statistics.median(speeds["inspected"])
    print(f"{f'{ROUNDS} x {MEBIBYTES} MiB':16}{'median':>12}{'ratio':>8}")
    for name, samples in speeds.items():
        median = statistics.median(samples)
        print(f"{name:16}{median:6.0f} MiB/s{median / baseline:8.2f}")
