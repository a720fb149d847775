"""--image and --uid in a guest."""
from checks import CANARY
from world.images import entry, tarred, write_image


def test_a_guest_is_root_on_an_image_that_stays_as_it_was(world, exeat, user, vm_flags, cache_of,
                                                          state_on_disk):
    origin, env = world.web("ok.test"), {**cache_of(user), "TOKEN": CANARY}
    image = write_image(user, tarred(entry("srv/file", "original\n")), WorkingDir="/srv",
                        Env=["A=image's"])
    flags = ["--image", image, "--uid", "0", "-a", "ok.test", "-s", "TOKEN@api.test",
             *exeat.policy(limits={"memory": "256M", "cpus": 1})]
    guest = exeat("run", *vm_flags, *flags, "sh", "-ec", f"""id -u; echo $A $PWD; cat file
        echo changed >file; chown 70 file; cat file; test -n "$TOKEN"; env >&2
        grep -q CERTIFICATE $SSL_CERT_FILE
        wget -qO {user.workspace}/got http://ok.test""", env=env)
    assert guest.succeeded().split() == ["0", "image's", "/srv", "original", "changed"]
    assert CANARY not in guest.stderr
    assert user.path("got").stat().st_uid == user.uid and len(origin.requests) == 1
    assert exeat("run", *flags[:-2], "cat", "file", env=env).succeeded() == "original\n"
