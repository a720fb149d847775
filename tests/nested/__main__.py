"""./dev nested"""
import argparse
import sys

from world import enclose

from . import machine

FAILED = 125


def main() -> int:
    parser = argparse.ArgumentParser("./dev nested", description=machine.run.__doc__)
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command")
    if obstacle := machine.obstacle():
        parser.error(obstacle)
    enclose()
    try:
        return machine.run(options.command, sys.stdout.buffer, sys.stderr.buffer, options.timeout,
                           options.cpus)
    except machine.Failure as failure:
        print(f"nested: {failure}", file=sys.stderr)
        return FAILED


sys.exit(main())
