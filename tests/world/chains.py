"""The log's chain and signatures, written from the manual with another Ed25519 library."""
import hashlib
import json
from typing import Iterable, Iterator, Optional

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from .audit import Record
from .user import User

KEY_FILE = "~/.local/state/exeat/log-key.pem"
ZEROES = "0" * 64


def own_key(user: User) -> Ed25519PrivateKey:
    key = load_pem_private_key(user.path(KEY_FILE).read_bytes(), None)
    assert isinstance(key, Ed25519PrivateKey)
    return key


def rechain(records: Iterable[Record], key: Optional[Ed25519PrivateKey]) -> Iterator[bytes]:
    """Number and link the records anew. With a key, those that have a `sig` get a new one."""
    previous, run_hashes = ZEROES, dict[str, str]()
    for seq, record in enumerate(records, 1):
        run_hash = run_hashes.get(record["sandbox"], ZEROES)
        members = {**record, "seq": seq, "prev": previous}
        signs = key and members.pop("sig", None) is not None
        if signs:
            members["run_hash"] = run_hash
        line = json.dumps(members, separators=(",", ":"), ensure_ascii=False).encode()
        if key and signs:
            line = b'%s,"sig":"%s"}' % (line[:-1], key.sign(line[:-1]).hex().encode())
        previous = hashlib.sha256(line).hexdigest()
        run_hashes[record["sandbox"]] = hashlib.sha256((run_hash + previous).encode()).hexdigest()
        yield line + b"\n"
