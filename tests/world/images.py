"""Foreign roots: small ones made on the spot, and those of tests/install-rootfs."""
import functools
import gzip
import hashlib
import io
import json
import os
import shutil
import tarfile
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence
from unittest import SkipTest

from . import linux
from .files import STATE
from .kernel import BUSYBOX, with_libraries
from .user import User

PREFIX = Path(os.environ.get("EXEAT_TEST_ROOTFS", f"/var/tmp/exeat-test-rootfs-{os.geteuid()}"))
FIRST_SUBORDINATE = 2_000_000
CACHE = "~/.cache/exeat/images"
APPLETS = "cat env grep id ls mkdir sh sleep stat su touch true"
ACCOUNTS = "root:x:0:0::/root:/bin/sh\napp:x:70:70::/app:/bin/sh\n"

Entry = tuple[tarfile.TarInfo, bytes]
Document = dict[str, Any]


def distribution(form: str) -> Path:
    """The "tree" that debootstrap made, or the "image" that umoci made of it."""
    if not (PREFIX / form).is_dir() or PREFIX.lstat().st_uid != os.geteuid():
        raise SkipTest("NOT TESTED: a whole distribution; run tests/install-rootfs as root")
    return PREFIX / form


def grant_subordinate_ids(user: User, count: int = 65536) -> None:
    """Until the test ends."""
    if os.geteuid() != 0 or not shutil.which("newuidmap"):
        raise SkipTest("NOT TESTED: subordinate ids, which need root and newuidmap")
    ranges = STATE / "subordinate"
    ranges.write_text(f"other:100000:65536\n{user.uid}:{FIRST_SUBORDINATE}:{count}\n")
    for path in "/etc/subuid", "/etc/subgid":
        linux.bind(ranges, path)
        user.cleanup.callback(linux.unmount, path)


def entry(name: str, content: str | bytes = b"", kind: bytes = tarfile.REGTYPE,
          **attributes: object) -> Entry:
    data = content.encode() if isinstance(content, str) else content
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode = kind, len(data), 0o755 if kind == tarfile.DIRTYPE else 0o644
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, data


def directory(name: str, **attributes: object) -> Entry:
    return entry(name, b"", tarfile.DIRTYPE, **attributes)


def symlink(name: str, target: object) -> Entry:
    return entry(name, b"", tarfile.SYMTYPE, linkname=str(target))


def hardlink(name: str, target: object) -> Entry:
    return entry(name, b"", tarfile.LNKTYPE, linkname=str(target))


def tarred(*entries: Entry) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


@functools.cache
def busybox() -> bytes:
    """A layer with a shell, whose /bin is a link as most distributions' is."""
    return tarred(
        directory("usr/bin"), symlink("bin", "usr/bin"), directory("root"),
        entry("etc/passwd", ACCOUNTS), entry("etc/group", "root:x:0:\napp:x:70:\n"),
        *(entry(path, data, mode=0o755) for path, data in with_libraries(BUSYBOX).items()),
        *(symlink(f"usr/bin/{name}", "busybox") for name in APPLETS.split()))


def write_tree(user: User, *entries: Entry, path: str = "~/tree") -> Path:
    """BusyBox and the entries, as the user's own files."""
    tree = user.mkdir(path)
    for layer in busybox(), tarred(*entries):
        user.start("tar", "-xC", tree, stdin=layer).succeeded()
    return tree


@functools.lru_cache(4)
def _gzipped(data: bytes) -> bytes:
    return gzip.compress(data, 1)


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Layout:
    """An OCI image layout, for what no tool would write."""

    def __init__(self, user: User, path: str = "~/image") -> None:
        self.user, self.path = user, user.mkdir(path)
        self.manifests: list[Document] = []
        user.write(self.path / "oci-layout", '{"imageLayoutVersion": "1.0.0"}')

    def file_of(self, descriptor: Document) -> Path:
        return self.path / "blobs" / str(descriptor["digest"]).replace(":", "/")

    def blob(self, content: bytes | Document, kind: str) -> Document:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        descriptor = {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(data),
                      "size": len(data)}
        self.user.write(self.file_of(descriptor), data)
        return descriptor

    def manifest(self, layers: Sequence[bytes], settings: Mapping[str, object] = {},
                 compress: Callable[[bytes], bytes] = _gzipped, **members: object) -> Document:
        """Leaves the descriptors of its parts in `config` and `layers`."""
        self.config = self.blob({
            "os": "linux", "config": settings,
            "rootfs": {"type": "layers", "diff_ids": list(map(digest, layers))}, **members},
            "config.v1+json")
        self.layers = [self.blob(compress(layer), "layer.v1.tar+gzip") for layer in layers]
        return self.blob({"schemaVersion": 2, "config": self.config, "layers": self.layers},
                         "manifest.v1+json")

    def index(self, *manifests: Document) -> Document:
        return self.blob({"schemaVersion": 2, "manifests": manifests}, "index.v1+json")

    def publish(self, descriptor: Document, name: str = "latest") -> Path:
        self.manifests.append(
            {**descriptor, "annotations": {"org.opencontainers.image.ref.name": name}})
        self.user.write(self.path / "index.json",
                        json.dumps({"schemaVersion": 2, "manifests": self.manifests}))
        return self.path


def write_image(user: User, *layers: bytes, path: str = "~/image", **settings: object) -> Path:
    """BusyBox and the layers. The settings are the configuration's, such as Env."""
    layout = Layout(user, path)
    return layout.publish(layout.manifest([busybox(), *layers], settings))
