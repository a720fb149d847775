"""A guest with several processors, which is the default on a host that has them."""
import os

import pytest

from world.images import write_tree


def test_each_processor_starts_and_runs_work(exeat, user, vm_flags, cache_of, state_on_disk):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("NOT TESTED: a second processor; run ./dev nested --cpus 2")
    flags = ["--rootfs", write_tree(user), *exeat.policy(limits={"memory": "256M", "cpus": 2})]
    guest = exeat("run", *vm_flags, *flags, "sh", "-ec", """busybox nproc
        for cpu in 0 1; do
            busybox taskset -c $cpu busybox cut -d' ' -f39 /proc/self/stat >ran-on-$cpu &
        done; wait""", env=cache_of(user))
    assert guest.succeeded() == "2\n"
    assert [user.path(f"ran-on-{cpu}").read_text() for cpu in (0, 1)] == ["0\n", "1\n"]
