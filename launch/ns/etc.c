#include "launch/ns/etc.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/io.h"

#define CONFIG_MAX ((size_t)4 << 20)

/* The host's own would give real addresses, and the gate knows names only by those it hands out. */
#define HOSTS \
	"127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.1.1\t" SANDBOX_HOSTNAME "\n"

/* Other sources talk to daemons that cannot be reached from inside. */
#define NSSWITCH \
	"passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\nprotocols: files\n" \
	"services: files\n"

static void add_missing_account(struct view *view)
{
	scoped_buffer struct buffer accounts = { 0 };
	scoped_free char *key = xformat(":x:%u:", geteuid());
	const char *name = getenv("USER");

	if (read_file(AT_FDCWD, "/etc/passwd", CONFIG_MAX, &accounts) < 0 ||
	    slice_find(buffer_slice(&accounts), slice_of(key)))
		return;
	buffer_format(&accounts, "%s%s%u::%s:/bin/sh\n",
		      name && *name && !strpbrk(name, ":\n") ? name : "sandbox", key, getegid(),
		      view->home);
	view_replace(view, "/etc/passwd", buffer_slice(&accounts));
}

/* Root's files appear as nobody's inside, and ssh refuses to include a stranger's file. */
static void copy_ssh_configuration(struct view *view)
{
	glob_t found;

	if (glob("/etc/ssh/ssh_config.d/*.conf", 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		scoped_buffer struct buffer contents = { 0 };
		struct stat status;

		if (stat(found.gl_pathv[i], &status) == 0 && (status.st_mode & S_IROTH) &&
		    read_file(AT_FDCWD, found.gl_pathv[i], CONFIG_MAX, &contents) == 0)
			view_replace(view, found.gl_pathv[i], buffer_slice(&contents));
	}
	globfree(&found);
}

void etc_adapt(struct view *view, const char *resolver)
{
	scoped_free char *resolv_conf = xformat("nameserver %s\n", resolver);

	view_replace(view, "/etc/resolv.conf", slice_of(resolv_conf));
	view_replace(view, "/etc/hosts", SLICE(HOSTS));
	view_replace(view, "/etc/nsswitch.conf", SLICE(NSSWITCH));
	add_missing_account(view);
	if (geteuid() != 0)
		copy_ssh_configuration(view);
}
