#include "tapnet/netlink.h"

static void close_request(struct netlink_batch *batch)
{
	if (batch->open)
		buffer_commit(&batch->bytes, NLMSG_ALIGN(batch->open->nlmsg_len));
	batch->open = NULL;
}

void *netlink_next(struct netlink_batch *batch)
{
	close_request(batch);
	batch->open =
		memset(buffer_reserve(&batch->bytes, NETLINK_REQUEST_MAX), 0, NETLINK_REQUEST_MAX);
	return batch->open;
}

struct nlmsghdr *netlink_request(struct netlink_batch *batch, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(netlink_next(batch));

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	return request;
}

/*
 * The kernel handles requests within the send, and without NLM_F_ACK answers only those that fail.
 * So silence, straight after, is success.
 */
int netlink_run(int socket, struct netlink_batch *batch)
{
	scoped_buffer struct buffer requests = { 0 };
	struct {
		struct nlmsghdr header;
		struct nlmsgerr failure;
	} reply;

	close_request(batch);
	buffer_move(&requests, &batch->bytes, batch->bytes.len);
	if (send(socket, buffer_slice(&requests).at, requests.len, 0) < 0)
		return -1;
	if (recv(socket, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return errno == EAGAIN ? 0 : -1;
	errno = reply.header.nlmsg_type == NLMSG_ERROR ? -reply.failure.error : EPROTO;
	return -1;
}

int netlink_open(int protocol)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
}
