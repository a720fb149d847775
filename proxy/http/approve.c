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

static struct access access_of(const struct gate *gate, const struct exchange *exchange,
			       struct buffer *path)
{
	struct slice sent = buffer_slice(&exchange->shown_path);
	struct access access = gate_access(gate, &exchange->to);

	access.tls = exchange->tls;
	access.method = exchange->request->method;
	access.path_form =
		path_canonicalize(slice_starts(sent, SLICE("/")) ? sent : SLICE("/"), path);
	access.path = buffer_slice(path);
	return access;
}

/* `loan`, unless it is NULL, is narrowed to what every reading of the request may have. */
static bool overrides_are_allowed(const struct policy *policy, const struct message *request,
				  struct access access, struct loan *loan, struct trouble *trouble)
{
	const struct rule *rule;

	for (size_t i = 0; i < request->header_count; i++) {
		if (!overrides_method(request->headers[i].name))
			continue;
		access.method = request->headers[i].value;
		if (!rules_allow(policy, &access, &rule, trouble))
			return false;
		if (loan)
			loan_narrow(loan, &access);
	}
	return true;
}

bool approve_request(struct gate *gate, struct exchange *exchange, struct trouble *trouble)
{
	scoped_buffer struct buffer path = { 0 };
	struct access access = access_of(gate, exchange, &path);

	if (!authority_agrees(exchange, trouble) ||
	    !rules_allow(gate->policy, &access, &exchange->rule, trouble))
		return false;
	loan_begin(&exchange->loan, gate->keyring, &exchange->to, &access);
	return overrides_are_allowed(gate->policy, exchange->request, access, &exchange->loan,
				     trouble) &&
	       loan_plan(&exchange->loan, exchange->request, trouble);
}

bool approve_again(struct gate *gate, struct exchange *exchange, struct trouble *trouble)
{
	scoped_buffer struct buffer path = { 0 };
	struct access access = access_of(gate, exchange, &path);

	return rules_allow(gate->policy, &access, &exchange->rule, trouble) &&
	       overrides_are_allowed(gate->policy, exchange->request, access, NULL, trouble) &&
	       loan_stands(&exchange->loan, trouble);
}
