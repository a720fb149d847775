/* Serves this process's root over the FUSE connection on standard input, until it is unmounted. */
#include <fcntl.h>

#include "launch/kvm/fs/server.h"
#include "lib/base/report.h"

#define MESSAGE_MAX (FS_PIECES_MAX * 4096)

static char request[MESSAGE_MAX], reply[MESSAGE_MAX];

int main(void)
{
	struct error err;
	struct fs_server *server = fs_server_new(open("/", O_PATH | O_CLOEXEC), &err);
	ssize_t len;

	if (!server)
		fatal("%s", err.text);
	while ((len = read(STDIN_FILENO, request, sizeof(request))) > 0) {
		struct iovec in = { request, (size_t)len }, out = { reply, sizeof(reply) };
		size_t written = fs_server_handle(server, (struct fs_pieces){ &in, 1 },
						  (struct fs_pieces){ &out, 1 });

		/* ENOENT: the kernel no longer waits for it. */
		if (written && write(STDIN_FILENO, reply, written) < 0 && errno != ENOENT)
			fatal("the kernel refused a reply");
	}
	fs_server_free(server);
	return 0;
}
