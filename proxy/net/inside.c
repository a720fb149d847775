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
	static size_t owed; /* the last of these answers is ours; the others came too late */
	scoped_parcel struct parcel answer = { 0 };

	if (send(maker, &(char){ (char)family }, 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1)
		return -1;
	for (owed++; owed; owed--)
		if (parcel_receive(maker, MAKER_TIMEOUT_MS, &answer) < 0)
			return -1;
	errno = EAFNOSUPPORT;
	return answer.fd_count ? take_fd(&answer.fds[0]) : -1;
}
