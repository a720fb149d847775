#include "proxy/front/orders.h"

#include "lib/base/cursor.h"
#include "proxy/protocol.h"

#define LENGTH_SIZE 4

void admission_encode(const struct admission *admission, struct buffer *out)
{
	const struct parent_proxy *parent = &admission->parent;

	buffer_add_number(out, CLIENT_NUMBER_SIZE, admission->number);
	buffer_add_block(out, LENGTH_SIZE, admission->digest);
	buffer_add_block(out, LENGTH_SIZE, admission->policy);
	buffer_add_block(out, LENGTH_SIZE, admission->ceiling);
	buffer_add_block(out, LENGTH_SIZE, admission->roots);
	strings_encode(&admission->placeholders, out);
	buffer_add_number(out, sizeof(parent->port), parent->port);
	buffer_add_block(out, LENGTH_SIZE, slice_of(parent->host.text));
	buffer_add_block(out, LENGTH_SIZE, buffer_slice(&parent->authorization));
	strings_encode(&parent->exceptions, out);
	buffer_add(out, admission->amendment);
}

static bool take_parent(struct slice *in, struct parent_proxy *parent)
{
	struct slice host, authorization;
	uint64_t port;

	if (!cursor_number(in, sizeof(parent->port), &port) ||
	    !cursor_block(in, LENGTH_SIZE, &host) || !cursor_block(in, LENGTH_SIZE, &authorization))
		return false;
	parent->port = (uint16_t)port;
	parent->authorization.sensitive = true;
	buffer_add(&parent->authorization, authorization);
	return (port == 0 || host_parse(host, &parent->host)) &&
	       strings_decode(in, &parent->exceptions);
}

bool admission_decode(struct slice in, struct admission *admission)
{
	uint64_t number;

	if (!cursor_number(&in, CLIENT_NUMBER_SIZE, &number) ||
	    !cursor_block(&in, LENGTH_SIZE, &admission->digest) ||
	    !cursor_block(&in, LENGTH_SIZE, &admission->policy) ||
	    !cursor_block(&in, LENGTH_SIZE, &admission->ceiling) ||
	    !cursor_block(&in, LENGTH_SIZE, &admission->roots) ||
	    !strings_decode(&in, &admission->placeholders) || !take_parent(&in, &admission->parent))
		return false;
	admission->number = (uint32_t)number;
	admission->amendment = in;
	return admission->digest.len == 0 || admission->digest.len == DIGEST_HEX_LEN;
}
