/* Serves this process's root over a FUSE connection, until it is unmounted. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "launch/kvm/fs/server.h"
#include "lib/base/report.h"

#define MESSAGE_MAX (FS_PIECES_MAX * 4096)

static char request[MESSAGE_MAX], reply[MESSAGE_MAX];

/* It comes over the socket on standard input, since exeat passes no device on as a stream. */
static int receive_connection(void)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = { .msg_iov = &(struct iovec){ request, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int connection;

	if (recvmsg(STDIN_FILENO, &message, 0) <= 0 || !CMSG_FIRSTHDR(&message))
		fatal("no connection came on standard input");
	memcpy(&connection, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(connection));
	return connection;
}

int main(void)
{
	scoped_fd int connection = receive_connection();
	struct error err;
	struct fs_server *server = fs_server_new(open("/", O_PATH | O_CLOEXEC), &err);
	ssize_t len;

	if (!server)
		fatal("%s", err.text);
	while ((len = read(connection, request, sizeof(request))) > 0) {
		struct iovec in = { request, (size_t)len }, out = { reply, sizeof(reply) };
		size_t written = fs_server_handle(server, (struct fs_pieces){ &in, 1 },
						  (struct fs_pieces){ &out, 1 });

		/* ENOENT: the kernel no longer waits for it. */
		if (written && write(connection, reply, written) < 0 && errno != ENOENT)
			fatal("cannot reply: %s", strerror(errno));
	}
	fs_server_free(server);
	return 0;
}
