"""What the tests of git inside the sandbox share."""


def inside(exeat, script, *flags, **options):
    return exeat("run", *flags, "--", "sh", "-ec", script, **options).succeeded()


def outside(user, script, **options):
    return user.run("sh", "-ec", script, **options)


def paths_warned_of(box, warning):
    """Ends the run."""
    box.finish()
    return {record["path"] for record in box.log.all("policy", warning=warning)}
