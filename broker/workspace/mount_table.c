#include "broker/workspace/mount_table.h"

#include <fcntl.h>

#include "broker/workspace/inside.h"
#include "launch/ns/mount_calls.h"
#include "launch/ns/pins.h"
#include "lib/base/alloc.h"

static int cover_table(void *place)
{
	scoped_fd int target = open_without_links(AT_FDCWD, place, O_PATH, 0);
	scoped_fd int table = open_without_links(AT_FDCWD, PINS_MOUNTINFO, O_PATH, 0);

	return target < 0 || table < 0 ? -1 : mount_file_on(table, "", target);
}

void mount_table_lend(const struct workspace_setup *setup, pid_t pid, const char *program)
{
	static const char *const readers[] = { "df", "findmnt", "lsblk", "mount", "mountpoint" };

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		scoped_free char *place = NULL;

		if (strcmp(program, readers[i]) != 0 ||
		    setup_handle(setup, HANDLE_PIN_NAMESPACE) < 0)
			continue;
		place = xformat("/proc/%d/mountinfo", pid);
		if (inside_run(setup, cover_table, place) < 0)
			return; /* The program will say that it finds no mounts. */
	}
}
