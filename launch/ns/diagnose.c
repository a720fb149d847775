#include "launch/ns/diagnose.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "lib/base/io.h"

static bool setting_is(const char *path, struct slice value)
{
	scoped_buffer struct buffer text = { 0 };

	return read_file(AT_FDCWD, path, 64, &text) == 0 && slice_equal(buffer_slice(&text), value);
}

static bool apparmor_restricts(void)
{
	return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", SLICE("1\n"));
}

static void blame_apparmor(struct error *err)
{
	error_remedy(err,
		     "user namespaces are restricted here, %s: install exeat and load its profile "
		     "with `sudo cp %s /etc/apparmor.d/ && "
		     "sudo apparmor_parser -r /etc/apparmor.d/exeat`, or for every program run "
		     "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`",
		     apparmor_restricts() ? "by AppArmor"
					  : "most often by AppArmor, as on Ubuntu 24.04",
		     apparmor_profile_path);
}

void diagnose_clone(struct error *err)
{
	if (err->code == ENOSYS || err->code == EINVAL)
		error_remedy(err, "exeat needs Linux 5.14 or later, with every kind of namespace");
	else if (err->code == ENOSPC || err->code == EUSERS)
		error_remedy(err, "the limit on user namespaces is reached or zero: run "
				  "`sudo sysctl user.max_user_namespaces=16384`");
	else if (err->code != EPERM && err->code != EACCES)
		return;
	else if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", SLICE("0\n")))
		error_remedy(err, "user namespaces are switched off: run "
				  "`sudo sysctl kernel.unprivileged_userns_clone=1`");
	else if (err->code == EACCES && apparmor_restricts())
		blame_apparmor(err);
	else if (prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) > 0)
		error_remedy(err,
			     "a seccomp filter, such as a container's, refuses user namespaces: "
			     "use a profile that allows them and the mount calls, or Docker's "
			     "`--security-opt seccomp=unconfined`");
	else
		error_remedy(err, "user namespaces are refused in a chroot, and by some security "
				  "modules: run exeat outside the chroot, or see the kernel's log");
}

void diagnose_powerless(struct error *err)
{
	if (err->code == EPERM || err->code == EACCES)
		blame_apparmor(err);
}

void diagnose_proc(struct error *err)
{
	if (err->code == EPERM)
		error_remedy(err,
			     "parts of /proc are masked, as in a container: unmask them with "
			     "Docker's `--security-opt systempaths=unconfined`, Podman's "
			     "`--security-opt unmask=ALL` or Kubernetes' `procMount: Unmasked`");
}
