#!/usr/bin/env python3
"""The execute(name, input) of an agent's harness, on exeat's control socket.

    exeat run --detach --name box -p pip -- sleep infinity
    python3 execute.py box 'echo hello'
"""
import http.client
import json
import socket
import subprocess
import sys
from typing import Any


def find_socket(name: str) -> str:
    for line in subprocess.check_output(["exeat", "ps", "--json"]).splitlines():
        sandbox = json.loads(line)
        if sandbox["name"] == name:
            return str(sandbox["socket"])
    raise LookupError(f"no sandbox called {name} is running")


def execute(path: str, script: str, timeout: float = 60) -> Any:
    connection = http.client.HTTPConnection("exeat")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(path)
    connection.request("POST", "/v1/exec",
                       json.dumps({"argv": ["sh", "-c", script], "timeout": timeout}))
    with connection.getresponse() as response:
        result = json.load(response)
    if "error" in result:
        raise RuntimeError(result["error"])
    return result


if __name__ == "__main__":
    print(json.dumps(execute(find_socket(sys.argv[1]), sys.argv[2])))
