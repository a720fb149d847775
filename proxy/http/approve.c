#include "proxy/http/approve.h"

/* An HTTP/1.0 client need not name the host, but the origin is spoken to in HTTP/1.1. */
static void supply_authority(struct message *request, const struct destination *to,
			     uint16_t usual_port)
{
	scoped_buffer struct buffer text = { 0 };

	host_print_authority(&to->host, to->port == usual_port ? 0 : to->port, &text);
	request->authority = message_keep(request, buffer_slice(&text));
}

/* One server has many sites, so a connection made for one must not be used to ask for another. */
static bool authority_agrees(const struct exchange *exchange, struct trouble *trouble)
{
	struct message *request = exchange->request;
	uint16_t port = exchange->to.port;
	struct host named;

	if (request->authority.len == 0)
		supply_authority(request, &exchange->to, exchange->tls ? PORT_HTTPS : PORT_HTTP);
	if (!host_parse_authority(request->authority, &named, &port)) {
		trouble_deny(trouble, "bad-name", "its Host header is not a valid host name");
		return false;
	}
	if (host_equal(&named, &exchange->to.host) && port == exchange->to.port)
		return true;
	trouble_deny(trouble, "name-mismatch", "its Host header names another site, %.*s",
		     SLICE_ARGS(request->authority));
	trouble_remedy(trouble, "connect to that host by its own name");
	return false;
}

static bool rules_allow(const struct policy *policy, const struct access *access,
			const struct rule **rule, struct trouble *trouble)
{
	struct verdict verdict = judge_request(policy, access);

	if (verdict.refusal)
		trouble_from_verdict(trouble, &verdict, access, NULL);
	*rule = verdict.rule;
	return !verdict.refusal;
}

/* Many frameworks act on the method in one of these instead of the real one. */
static bool overrides_method(struct slice name)
{
	return slice_equal_nocase(name, SLICE("x-http-method-override")) ||
	       slice_equal_nocase(name, SLICE("x-http-method")) ||
	       slice_equal_nocase(name, SLICE("x-method-override"));
}

bool approve_request(struct gate *gate, struct exchange *exchange, struct trouble *trouble)
{
	struct message *request = exchange->request;
	struct access access = gate_access(gate, &exchange->to);
	scoped_buffer struct buffer path = { 0 };
	const struct rule *override_rule;

	if (!authority_agrees(exchange, trouble))
		return false;
	access.tls = exchange->tls;
	access.method = request->method;
	access.path_form = path_canonicalize(
		request->target.at[0] == '/' ? message_path(request) : SLICE("/"), &path);
	access.path = buffer_slice(&path);
	if (!rules_allow(gate->policy, &access, &exchange->rule, trouble))
		return false;
	loan_begin(&exchange->loan, gate->keyring, &exchange->to, &access);
	for (size_t i = 0; i < request->header_count; i++) {
		if (!overrides_method(request->headers[i].name))
			continue;
		access.method = request->headers[i].value;
		if (!rules_allow(gate->policy, &access, &override_rule, trouble))
			return false;
		loan_narrow(&exchange->loan, &access);
	}
	return loan_plan(&exchange->loan, request, trouble);
}
