#include "proxy/dns/wire.h"

#include "lib/base/cursor.h"

#define FLAG_RESPONSE 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_AUTHORITATIVE 0x0400
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080
#define LABEL_MAX 63
#define DOTTED_NAME_MAX 253
#define POINTER_TO_QUESTION 0xc00c
#define TTL_SECONDS 300

/* A question is the first name in its message, so there is nothing for it to be compressed with. */
static bool parse_name(struct slice *in, struct dns_query *query)
{
	struct slice label;

	while (cursor_block(in, 1, &label) && label.len <= LABEL_MAX) {
		if (label.len == 0)
			return true;
		if (query->name_len)
			query->name[query->name_len++] = '.';
		if (query->name_len + label.len > DOTTED_NAME_MAX)
			return false;
		for (size_t i = 0; i < label.len; i++)
			query->name[query->name_len++] =
				(char)(label.at[i] == '.' ? '\0' : label.at[i]);
	}
	return false;
}

enum dns_code dns_parse(struct slice message, struct dns_query *query)
{
	struct slice question;
	uint64_t questions;

	*query = (struct dns_query){ 0 };
	if (!cursor_number(&message, 2, &query->id) || !cursor_number(&message, 2, &query->flags) ||
	    !cursor_number(&message, 2, &questions) || !cursor_skip(&message, 6) ||
	    (query->flags & FLAG_RESPONSE))
		return DNS_IGNORE;
	if (query->flags & FLAG_OPCODE)
		return DNS_NOT_IMPLEMENTED;
	question = message;
	if (questions != 1 || !parse_name(&message, query) ||
	    !cursor_number(&message, 2, &query->type) || !cursor_number(&message, 2, &query->class))
		return DNS_MALFORMED;
	query->question = slice_head(question, question.len - message.len);
	return DNS_OK;
}

void dns_write_answer(const struct dns_query *query, enum dns_code code,
		      const struct address *address, struct buffer *out)
{
	buffer_add_number(out, 2, query->id);
	buffer_add_number(out, 2,
			  FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
				  (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) |
				  (uint64_t)code);
	buffer_add_number(out, 2, query->question.len > 0);
	buffer_add_number(out, 2, address != NULL);
	buffer_add_number(out, 4, 0);
	buffer_add(out, query->question);
	if (!address)
		return;
	buffer_add_number(out, 2, POINTER_TO_QUESTION);
	buffer_add_number(out, 2, query->type);
	buffer_add_number(out, 2, DNS_CLASS_INTERNET);
	buffer_add_number(out, 4, TTL_SECONDS);
	buffer_add_block(out, 2, address_bytes(address));
}

const char *dns_type_name(uint64_t type)
{
	static const char *const names[] = {
		[DNS_TYPE_A] = "A", [2] = "NS",	   [5] = "CNAME",  [6] = "SOA",
		[12] = "PTR",	    [15] = "MX",   [16] = "TXT",   [DNS_TYPE_AAAA] = "AAAA",
		[33] = "SRV",	    [64] = "SVCB", [65] = "HTTPS",
	};

	return type < ARRAY_SIZE(names) && names[type] ? names[type] : "other";
}
