#include "proxy/net/inside.h"

#include <sys/socket.h>

#include "lib/base/channel.h"

/* Init answers at once, unless a limit on CPU is holding the whole sandbox back. */
#define MAKER_TIMEOUT_MS 2000

static int maker = -1;

void inside_connect_to_maker(int line)
{
	maker = line;
}

int inside_socket(int family)
{
	scoped_parcel struct parcel answer = { 0 };

	if (send(maker, &(char){ (char)family }, 1, MSG_NOSIGNAL) != 1 ||
	    parcel_receive(maker, MAKER_TIMEOUT_MS, &answer) < 0) {
		/* A late answer would be taken for the next one. */
		close_fd(&maker);
		return -1;
	}
	errno = EAFNOSUPPORT;
	return answer.fd_count ? take_fd(&answer.fds[0]) : -1;
}
