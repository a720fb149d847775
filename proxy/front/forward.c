#include "proxy/front/forward.h"

#include "proxy/front/door.h"
#include "proxy/http/h1_server.h"

#define TOKEN_HEADER SLICE("proxy-authorization")

static unsigned int find_client(struct connection *connection, struct message *request,
				struct trouble *trouble)
{
	const struct header *header = message_find(request, TOKEN_HEADER);
	struct credentials credentials = { 0 };

	if (header)
		credentials_from_basic(header->value, &credentials);
	message_remove(request, TOKEN_HEADER);
	return door_enter(connection, &credentials, trouble);
}

static unsigned int find_origin(struct connection *connection, const struct message *request,
				enum h1_scheme scheme, struct trouble *trouble)
{
	uint16_t port = scheme == H1_HTTPS ? PORT_HTTPS : PORT_HTTP;

	if (scheme == H1_NO_SCHEME) {
		trouble_deny(trouble, "bad-request",
			     "this is a proxy, and the target is not a URL");
		trouble_remedy(trouble, "name it in http_proxy and https_proxy");
	} else if (!host_parse_authority(request->authority, &connection->to.host, &port) ||
		   port == 0) {
		trouble_deny(trouble, "bad-name", "its URL has no valid host name");
	} else {
		connection->to.port = port;
		return 0;
	}
	door_log(connection, trouble);
	return 400;
}

static bool route(struct connection *connection, struct message *request, enum h1_scheme scheme)
{
	struct trouble trouble;
	unsigned int status = find_client(connection, request, &trouble);

	if (status == 0)
		status = find_origin(connection, request, scheme, &trouble);
	if (status)
		door_refuse(connection, status, request->method, &trouble);
	return status == 0;
}

void forward_start(struct connection *connection)
{
	h1_server_start_routed(connection, route);
}
