#!/usr/bin/env python3
"""Runs each line of standard input as a job in a sandbox of its own, and prints its result.

    python3 fan_out.py --jobs 8 ../out -- -p pip -p limits.yaml <jobs.txt

What follows the directory is given to `exeat run`. Job N leaves N/result.json, N/output and
N/changes there. Keep it outside the workspace, or jobs can read each other's.
"""
import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

OUTPUT_MAX = 1 << 20


def run_job(script: str, folder: Path, flags: list[str]) -> dict[str, Any]:
    folder.mkdir(parents=True)
    result, changes = folder / "result.json", folder / "changes"
    with subprocess.Popen(
            ["exeat", "run", "--quiet", "--ephemeral", "--result", result, "--changes", changes,
             "--label", f"job={folder.name}", *flags, "--", "sh", "-c", script],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        # A job can print for ever, so only the beginning is kept.
        assert job.stdout
        (folder / "output").write_bytes(job.stdout.read(OUTPUT_MAX))
        while job.stdout.read(OUTPUT_MAX):
            pass
    try:
        outcome = json.loads(result.read_bytes())
    except (OSError, ValueError):
        outcome = {"status": job.returncode, "cause": "failure", "error": "exeat left no result"}
    listed = changes / "changes.jsonl"
    lines = listed.read_bytes().splitlines() if listed.exists() else []
    return {"job": folder.name, **outcome, "changes": [json.loads(line) for line in lines]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many at once")
    parser.add_argument("out", type=Path, help="a new directory for the results")
    parser.add_argument("flags", nargs="*", help="for exeat run, after --")
    given = parser.parse_args()
    if given.out.exists():
        parser.error(f"{given.out} exists; name a new directory")
    scripts = [line for line in sys.stdin if line.strip()]
    failed = False
    with ThreadPoolExecutor(given.jobs) as pool:
        for done in as_completed(pool.submit(run_job, script, given.out / str(number), given.flags)
                                 for number, script in enumerate(scripts, 1)):
            print(json.dumps(done.result()), flush=True)
            # A job that fails has given its answer. One that exeat failed is worth another try.
            failed |= done.result()["cause"] == "failure"
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
