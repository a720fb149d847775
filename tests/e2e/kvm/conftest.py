"""Tests that boot a guest with --vm. They expect what ./dev nested provides."""
import os

import pytest

from world.files import STATE
from world.services import run


@pytest.fixture(scope="session")
def vm_flags():
    return ["--vm", "--boot-timeout", "10m", "--kernel-args", "norandmaps mitigations=off"]


@pytest.fixture(scope="session")
def cache_of(empty_world):
    """Building a guest's image is slow, so each user keeps one for the whole session."""
    def environment(user):
        cache = STATE / f"cache-{user.uid}"
        cache.mkdir(exist_ok=True)
        os.chown(cache, user.uid, user.gid)
        return {"XDG_CACHE_HOME": str(cache)}
    return environment


@pytest.fixture
def state_on_disk(user):
    """This machine's tmpfs cannot hold an overlay's changes."""
    disk, state = user.write("~/disk", ""), user.mkdir("~/.local/state")
    os.truncate(disk, 16 << 20)
    run("mkfs.ext4", "-qE", f"root_owner={user.uid}:{user.gid}", disk)
    run("mount", "--no-mtab", "-o", "loop", disk, state)
    user.cleanup.callback(run, "umount", "--no-mtab", "--lazy", state)
