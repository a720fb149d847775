"""An emulated machine with KVM, cgroup v2 and Debian's kernel, which sees this machine's files."""
