/*
 * The system calls that a workload may make.
 *
 * Left out on purpose: io_uring, whose operations no filter sees; bpf, perf_event_open and
 * userfaultfd, which serve exploits more than programs; the keyrings, which no namespace divides;
 * file handles, which go round paths; and whatever administers the machine.
 */
#include "lib/allowlist/description.h"

/* Too new for libseccomp 2.5 to name. From 424 on, every architecture has the same numbers. */
enum {
	CALL_EPOLL_PWAIT2 = 441,
	CALL_MOUNT_SETATTR = 442,
	CALL_LANDLOCK_CREATE_RULESET = 444,
	CALL_LANDLOCK_ADD_RULE = 445,
	CALL_LANDLOCK_RESTRICT_SELF = 446,
	CALL_FUTEX_WAITV = 449,
	CALL_FCHMODAT2 = 452,
	CALL_MAP_SHADOW_STACK = 453,
	CALL_MSEAL = 462,
};

/* clang-format off */
static const int everyday[] = {
	/* Files */
	SCMP_SYS(access), SCMP_SYS(chdir), SCMP_SYS(chmod), SCMP_SYS(chown), SCMP_SYS(close),
	SCMP_SYS(close_range), SCMP_SYS(copy_file_range), SCMP_SYS(creat), SCMP_SYS(dup),
	SCMP_SYS(dup2), SCMP_SYS(dup3), SCMP_SYS(faccessat), SCMP_SYS(faccessat2),
	SCMP_SYS(fadvise64), SCMP_SYS(fallocate), SCMP_SYS(fchdir), SCMP_SYS(fchmod),
	SCMP_SYS(fchmodat), SCMP_SYS(fchown), SCMP_SYS(fchownat), SCMP_SYS(fcntl),
	SCMP_SYS(fdatasync), SCMP_SYS(fgetxattr), SCMP_SYS(flistxattr), SCMP_SYS(flock),
	SCMP_SYS(fremovexattr), SCMP_SYS(fsetxattr), SCMP_SYS(fstat), SCMP_SYS(fstatfs),
	SCMP_SYS(fsync), SCMP_SYS(ftruncate), SCMP_SYS(futimesat), SCMP_SYS(getcwd),
	SCMP_SYS(getdents), SCMP_SYS(getdents64), SCMP_SYS(getxattr), SCMP_SYS(ioctl),
	SCMP_SYS(lchown), SCMP_SYS(lgetxattr), SCMP_SYS(link), SCMP_SYS(linkat),
	SCMP_SYS(listxattr), SCMP_SYS(llistxattr), SCMP_SYS(lremovexattr), SCMP_SYS(lseek),
	SCMP_SYS(lsetxattr), SCMP_SYS(lstat), SCMP_SYS(mkdir), SCMP_SYS(mkdirat), SCMP_SYS(mknod),
	SCMP_SYS(mknodat), SCMP_SYS(newfstatat), SCMP_SYS(open), SCMP_SYS(openat),
	SCMP_SYS(openat2), SCMP_SYS(pipe), SCMP_SYS(pipe2), SCMP_SYS(pread64), SCMP_SYS(preadv),
	SCMP_SYS(preadv2), SCMP_SYS(pwrite64), SCMP_SYS(pwritev), SCMP_SYS(pwritev2),
	SCMP_SYS(read), SCMP_SYS(readahead), SCMP_SYS(readlink), SCMP_SYS(readlinkat),
	SCMP_SYS(readv), SCMP_SYS(removexattr), SCMP_SYS(rename), SCMP_SYS(renameat),
	SCMP_SYS(renameat2), SCMP_SYS(rmdir), SCMP_SYS(sendfile), SCMP_SYS(setxattr),
	SCMP_SYS(splice), SCMP_SYS(stat), SCMP_SYS(statfs), SCMP_SYS(statx), SCMP_SYS(symlink),
	SCMP_SYS(symlinkat), SCMP_SYS(sync), SCMP_SYS(sync_file_range), SCMP_SYS(syncfs),
	SCMP_SYS(tee), SCMP_SYS(truncate), SCMP_SYS(umask), SCMP_SYS(unlink), SCMP_SYS(unlinkat),
	SCMP_SYS(utime), SCMP_SYS(utimensat), SCMP_SYS(utimes), SCMP_SYS(vmsplice),
	SCMP_SYS(write), SCMP_SYS(writev),
	/* Waiting */
	SCMP_SYS(epoll_create), SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl),
	SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_wait), SCMP_SYS(eventfd), SCMP_SYS(eventfd2),
	SCMP_SYS(futex), SCMP_SYS(inotify_add_watch), SCMP_SYS(inotify_init),
	SCMP_SYS(inotify_init1), SCMP_SYS(inotify_rm_watch), SCMP_SYS(io_cancel),
	SCMP_SYS(io_destroy), SCMP_SYS(io_getevents), SCMP_SYS(io_pgetevents), SCMP_SYS(io_setup),
	SCMP_SYS(io_submit), SCMP_SYS(pause), SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(pselect6),
	SCMP_SYS(select),
	/* Sockets */
	SCMP_SYS(accept), SCMP_SYS(accept4), SCMP_SYS(bind), SCMP_SYS(connect),
	SCMP_SYS(getpeername), SCMP_SYS(getsockname), SCMP_SYS(getsockopt), SCMP_SYS(listen),
	SCMP_SYS(recvfrom), SCMP_SYS(recvmmsg), SCMP_SYS(recvmsg), SCMP_SYS(sendmmsg),
	SCMP_SYS(sendmsg), SCMP_SYS(sendto), SCMP_SYS(setsockopt), SCMP_SYS(shutdown),
	SCMP_SYS(socket), SCMP_SYS(socketpair),
	/* Memory */
	SCMP_SYS(brk), SCMP_SYS(get_mempolicy), SCMP_SYS(madvise), SCMP_SYS(mbind),
	SCMP_SYS(membarrier), SCMP_SYS(memfd_create), SCMP_SYS(mincore), SCMP_SYS(mlock),
	SCMP_SYS(mlock2), SCMP_SYS(mlockall), SCMP_SYS(mmap), SCMP_SYS(mprotect), SCMP_SYS(mremap),
	SCMP_SYS(msync), SCMP_SYS(munlock), SCMP_SYS(munlockall), SCMP_SYS(munmap),
	SCMP_SYS(pkey_alloc), SCMP_SYS(pkey_free), SCMP_SYS(pkey_mprotect),
	SCMP_SYS(set_mempolicy),
	/* Processes */
	SCMP_SYS(arch_prctl), SCMP_SYS(capget), SCMP_SYS(capset), SCMP_SYS(clone),
	SCMP_SYS(execve), SCMP_SYS(execveat), SCMP_SYS(exit), SCMP_SYS(exit_group), SCMP_SYS(fork),
	SCMP_SYS(get_robust_list), SCMP_SYS(getcpu), SCMP_SYS(getegid), SCMP_SYS(geteuid),
	SCMP_SYS(getgid), SCMP_SYS(getgroups), SCMP_SYS(getpgid), SCMP_SYS(getpgrp),
	SCMP_SYS(getpid), SCMP_SYS(getppid), SCMP_SYS(getpriority), SCMP_SYS(getrandom),
	SCMP_SYS(getresgid), SCMP_SYS(getresuid), SCMP_SYS(getrlimit), SCMP_SYS(getrusage),
	SCMP_SYS(getsid), SCMP_SYS(gettid), SCMP_SYS(getuid), SCMP_SYS(ioprio_get),
	SCMP_SYS(ioprio_set), SCMP_SYS(personality), SCMP_SYS(pidfd_open), SCMP_SYS(prctl),
	SCMP_SYS(prlimit64), SCMP_SYS(restart_syscall), SCMP_SYS(rseq),
	SCMP_SYS(sched_get_priority_max), SCMP_SYS(sched_get_priority_min),
	SCMP_SYS(sched_getaffinity), SCMP_SYS(sched_getattr), SCMP_SYS(sched_getparam),
	SCMP_SYS(sched_getscheduler), SCMP_SYS(sched_rr_get_interval), SCMP_SYS(sched_setaffinity),
	SCMP_SYS(sched_setattr), SCMP_SYS(sched_setparam), SCMP_SYS(sched_setscheduler),
	SCMP_SYS(sched_yield), SCMP_SYS(seccomp), SCMP_SYS(set_robust_list),
	SCMP_SYS(set_tid_address), SCMP_SYS(setfsgid), SCMP_SYS(setfsuid), SCMP_SYS(setgid),
	SCMP_SYS(setgroups), SCMP_SYS(setpgid), SCMP_SYS(setpriority), SCMP_SYS(setregid),
	SCMP_SYS(setresgid), SCMP_SYS(setresuid), SCMP_SYS(setreuid), SCMP_SYS(setrlimit),
	SCMP_SYS(setsid), SCMP_SYS(setuid), SCMP_SYS(sysinfo), SCMP_SYS(uname), SCMP_SYS(unshare),
	SCMP_SYS(vfork), SCMP_SYS(wait4), SCMP_SYS(waitid),
	/* Debuggers */
	SCMP_SYS(kcmp), SCMP_SYS(pidfd_getfd), SCMP_SYS(process_vm_readv),
	SCMP_SYS(process_vm_writev), SCMP_SYS(ptrace),
	/* Signals */
	SCMP_SYS(kill), SCMP_SYS(pidfd_send_signal), SCMP_SYS(rt_sigaction),
	SCMP_SYS(rt_sigpending), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigqueueinfo),
	SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigsuspend), SCMP_SYS(rt_sigtimedwait),
	SCMP_SYS(rt_tgsigqueueinfo), SCMP_SYS(sigaltstack), SCMP_SYS(signalfd),
	SCMP_SYS(signalfd4), SCMP_SYS(tgkill), SCMP_SYS(tkill),
	/* Time */
	SCMP_SYS(adjtimex), SCMP_SYS(alarm), SCMP_SYS(clock_adjtime), SCMP_SYS(clock_getres),
	SCMP_SYS(clock_gettime), SCMP_SYS(clock_nanosleep), SCMP_SYS(getitimer),
	SCMP_SYS(gettimeofday), SCMP_SYS(nanosleep), SCMP_SYS(setitimer), SCMP_SYS(time),
	SCMP_SYS(timer_create), SCMP_SYS(timer_delete), SCMP_SYS(timer_getoverrun),
	SCMP_SYS(timer_gettime), SCMP_SYS(timer_settime), SCMP_SYS(timerfd_create),
	SCMP_SYS(timerfd_gettime), SCMP_SYS(timerfd_settime), SCMP_SYS(times),
	/* IPC, within the sandbox's own namespace */
	SCMP_SYS(mq_getsetattr), SCMP_SYS(mq_notify), SCMP_SYS(mq_open), SCMP_SYS(mq_timedreceive),
	SCMP_SYS(mq_timedsend), SCMP_SYS(mq_unlink), SCMP_SYS(msgctl), SCMP_SYS(msgget),
	SCMP_SYS(msgrcv), SCMP_SYS(msgsnd), SCMP_SYS(semctl), SCMP_SYS(semget), SCMP_SYS(semop),
	SCMP_SYS(semtimedop), SCMP_SYS(shmat), SCMP_SYS(shmctl), SCMP_SYS(shmdt), SCMP_SYS(shmget),
	/* Newer ones */
	CALL_EPOLL_PWAIT2, CALL_FCHMODAT2, CALL_FUTEX_WAITV, CALL_LANDLOCK_ADD_RULE,
	CALL_LANDLOCK_CREATE_RULESET, CALL_LANDLOCK_RESTRICT_SELF, CALL_MAP_SHADOW_STACK,
	CALL_MSEAL,
};

/* clone3 is here because its flags lie in memory, where a filter cannot look. */
static const int nesting[] = {
	SCMP_SYS(chroot), SCMP_SYS(clone3), SCMP_SYS(fsconfig), SCMP_SYS(fsmount),
	SCMP_SYS(fsopen), SCMP_SYS(mount), SCMP_SYS(move_mount), SCMP_SYS(open_tree),
	SCMP_SYS(pivot_root), SCMP_SYS(setdomainname), SCMP_SYS(sethostname), SCMP_SYS(setns),
	SCMP_SYS(umount2),
	CALL_MOUNT_SETATTR,
};
/* clang-format on */

const char allowlist_header[] = "notify/allowlist/allowlist.h";

const struct allowlist allowlists[] = {
	{ "everyday", SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(ENOSYS), .plain = LIST_OF(everyday) },
	{ "nesting", SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(ENOSYS), .plain = LIST_OF(everyday),
	  .extra = LIST_OF(nesting) },
	{ 0 },
};
