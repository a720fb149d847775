#include "tapnet/routes.h"

#include <linux/rtnetlink.h>

#include "tapnet/netlink.h"

/* The routing table, not the list of interfaces, because a whole range can be routed as local. */
int routes_is_local(const struct address *address, bool *local)
{
	_Alignas(struct nlmsghdr) char message[NETLINK_REQUEST_MAX] = "";
	scoped_fd int socket = netlink_open(NETLINK_ROUTE);
	struct nlmsghdr *header = mnl_nlmsg_put_header(message);
	struct rtmsg *route = mnl_nlmsg_put_extra_header(header, sizeof(*route));
	struct slice bytes = address_bytes(address);

	header->nlmsg_type = RTM_GETROUTE;
	header->nlmsg_flags = NLM_F_REQUEST;
	route->rtm_family = address_is_v4(address) ? AF_INET : AF_INET6;
	route->rtm_dst_len = (uint8_t)(bytes.len * 8);
	mnl_attr_put(header, RTA_DST, bytes.len, bytes.at);
	if (socket < 0 || send(socket, message, header->nlmsg_len, 0) < 0 ||
	    recv(socket, message, sizeof(message), 0) < (ssize_t)NLMSG_LENGTH(sizeof(*route)))
		return -1;
	/* An error means that there is no route at all. */
	*local = header->nlmsg_type == RTM_NEWROUTE &&
		 (route->rtm_type == RTN_LOCAL || route->rtm_type == RTN_ANYCAST);
	return 0;
}
