"""--tap lends /dev/kvm to a monitor that has no capabilities."""

CREATE_VM = "import fcntl, os; print(fcntl.ioctl(os.open('/dev/kvm', os.O_RDWR), 0xae01) > 0)"


def test_a_monitor_can_create_a_machine_only_with_the_flag(exeat):
    assert exeat("run", "--tap", "tap0", "python3", "-Sc", CREATE_VM).succeeded() == "True\n"
    assert exeat("run", "test", "-e", "/dev/kvm").status == 1
