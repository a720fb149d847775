#include "proxy/dns/server.h"

#include <sys/socket.h>

#include "lib/base/cursor.h"
#include "proxy/ceilings.h"
#include "proxy/dns/answer.h"
#include "proxy/dns/names.h"
#include "proxy/net/datagrams.h"
#include "proxy/net/listener.h"

/* A question is at most 271 bytes into its message; the rest is not read. */
#define QUERY_MAX 512
#define OPTION_RECEIVE_MARK 75 /* SO_RCVMARK, Linux 5.19 */

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(uint32_t))];
};

/* Returns the caller, and leaves in `message` the control data that sets the answer's source. */
static uint32_t turn_round(struct msghdr *message, union control *reply)
{
	uint32_t caller = 0;
	size_t reply_len = 0;

	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item;
	     item = CMSG_NXTHDR(message, item)) {
		if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SO_MARK) {
			memcpy(&caller, CMSG_DATA(item), sizeof(caller));
		} else if (item->cmsg_level != SOL_SOCKET && item->cmsg_len <= sizeof(*reply)) {
			size_t interface = item->cmsg_level == IPPROTO_IPV6
						   ? offsetof(struct in6_pktinfo, ipi6_ifindex)
						   : offsetof(struct in_pktinfo, ipi_ifindex);

			reply_len = item->cmsg_len;
			memcpy(reply, item, reply_len);
			memset(CMSG_DATA(&reply->header) + interface, 0, sizeof(int));
		}
	}
	message->msg_control = reply;
	message->msg_controllen = reply_len;
	return caller;
}

static bool take_datagram(struct gate *gate, int socket)
{
	scoped_buffer struct buffer answer = { 0 };
	char query[QUERY_MAX];
	union socket_address sender;
	union control received, reply;
	struct iovec piece = { query, sizeof(query) };
	struct msghdr message = {
		&sender, sizeof(sender), &piece, 1, &received, sizeof(received), 0
	};
	ssize_t len = recvmsg(socket, &message, 0);

	if (len < 0)
		return false;
	dns_answer(gate, turn_round(&message, &reply), (struct slice){ query, (size_t)len },
		   &answer);
	piece = (struct iovec){ answer.storage, answer.len };
	if (answer.len)
		sendmsg(socket, &message, 0);
	return true;
}

static bool run_stream(struct connection *connection)
{
	struct stream *stream = connection->stream;
	bool moved = stream_fill(stream);
	struct slice rest = buffer_slice(&stream->in), query;

	if (stream->out.len < WINDOW && cursor_block(&rest, 2, &query)) {
		scoped_buffer struct buffer answer = { 0 };

		dns_answer(connection->job.gate, connection->to.caller, query, &answer);
		if (answer.len == 0)
			return connection_reset(connection);
		buffer_add_block(&stream->out, 2, buffer_slice(&answer));
		buffer_consume(&stream->in, stream->in.len - rest.len);
		moved = true;
	}
	moved |= stream_flush(stream);
	if (!moved && stream->read_ended && stream->out.len == 0)
		return connection_close(connection);
	return moved;
}

static void on_connection(struct connection *connection)
{
	static const struct stage stage = { .run = run_stream };

	stream_set_idle(connection->stream, DNS_IDLE_TIMEOUT_MS);
	connection_hand_over(connection, &stage, NULL);
}

void dns_answer_datagrams(struct gate *gate, int udp)
{
	datagrams_start(gate, udp, take_datagram);
}

void dns_start(struct gate *gate, int udp, int tcp)
{
	if (!gate->names)
		gate->names = names_new(&gate->policy->network.dns_pool);
	/* Where the kernel lacks this, queries over UDP are logged without their program. */
	setsockopt(udp, SOL_SOCKET, OPTION_RECEIVE_MARK, &(int){ 1 }, sizeof(int));
	dns_answer_datagrams(gate, udp);
	listener_start(gate, tcp, 0, on_connection);
}
