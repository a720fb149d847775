# shellcheck shell=sh
# The outer guest's first process, under BusyBox. machine.py supplies /settings and /command.
# shellcheck disable=SC1091
. /settings

mkdir /host /changes /new
mount -t virtiofs -o ro host /host
mount -t tmpfs -o mode=755 tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /new

# The kernel appears as if it were installed, and loads its modules on demand.
mkdir -p /new/boot /new/lib/modules
mount -o bind "/host$KERNEL/boot" /new/boot
mount -o bind "/host$KERNEL/lib/modules" /new/lib/modules

mount -t tmpfs -o mode=755 tmpfs /new/run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 666 /dev/kvm /dev/net/tun
ip link set lo up
hostname nested
cp /command /new/run/command
mkfifo /new/run/stdout /new/run/stderr

# The ports appear some time after their driver has loaded.
until [ -e /dev/vport0p3 ]; do usleep 10000; done
for directory in proc sys dev; do
	mount -o move /$directory /new/$directory
done

# A port can be open only once, so the command writes to pipes. The PID namespace takes what the
# command leaves running with it, and that closes them.
# shellcheck disable=SC2016
exec switch_root /new /bin/sh -c '
	PATH=/usr/bin:/bin
	cat /run/stdout >/dev/vport0p1 &
	cat /run/stderr >/dev/vport0p2 &
	unshare --pid --fork --mount-proc sh /run/command </dev/null >/run/stdout 2>/run/stderr
	status=$?
	wait
	echo $status >/dev/vport0p3
	exec busybox poweroff -f'
