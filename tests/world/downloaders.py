"""Real clients that report a response as they got it, with its body not decoded."""
import base64
import json

from .guest import Guest
from .http_client import Response

# Each is given a URL and one header. It prints the status, the headers, and the body in Base64.
PYTHON = """import base64, json, sys, urllib.request as web
got = web.urlopen(web.Request(sys.argv[1], headers=dict([sys.argv[2].split(": ")])))
print(got.status, json.dumps(dict(got.headers)), base64.b64encode(got.read()).decode(), sep="\\n")
"""

NODE = """const [url, header] = process.argv.slice(1);
require("https").get(url, {headers: Object.fromEntries([header.split(": ")])}, async got => {
    const body = Buffer.concat(await got.toArray()).toString("base64");
    console.log([got.statusCode, JSON.stringify(got.headers), body].join("\\n"));
});"""

CURL = """set -e; body=$(mktemp); : >$body
curl -sS $0 -H "$2" -o $body -w '%{http_code}\\n%{header_json}\\n' "$1"; base64 -w0 $body; echo"""

DOWNLOADERS = {
    "curl-http1": ["sh", "-c", CURL, "--http1.1"],
    "curl-http2": ["sh", "-c", CURL, "--http2"],
    "python": ["/usr/bin/python3", "-c", PYTHON],
    "node": ["node", "-e", NODE],
}


def download(box: Guest, client: str, url: str, header: str = "Accept: */*") -> Response:
    status, *fields, body = box.output(*DOWNLOADERS[client], url, header).splitlines()
    headers = [(name, value if isinstance(value, str) else ", ".join(value))
               for name, value in json.loads("".join(fields)).items()]
    return Response(headers, int(status), base64.b64decode(body))
