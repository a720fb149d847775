#include "proxy/secrets/loan.h"

#include "proxy/secrets/swap.h"

static bool has(uint64_t set, size_t index)
{
	return set >> index & 1;
}

void loan_begin(struct loan *loan, struct keyring *keyring, const struct access *access)
{
	*loan = (struct loan){ .keyring = keyring,
			       .in_scope = UINT64_MAX,
			       .since = keyring->fetches };
	loan_narrow(loan, access);
}

void loan_narrow(struct loan *loan, const struct access *access)
{
	uint64_t covered = 0;

	for (size_t i = 0; i < loan->keyring->count; i++)
		covered |= (uint64_t)judge_secret(loan->keyring->leases[i].policy, access) << i;
	/* The answer to TRACE is the request itself. */
	loan->in_scope &= slice_equal_nocase(access->method, SLICE("TRACE")) ? 0 : covered;
}

static bool holds_placeholder(const struct lease *lease, const struct header *header)
{
	strings_each(name, &lease->policy->headers)
		if (slice_equal_nocase(header->name, slice_of(*name)))
			return swap_finds(header->value, lease->placeholder);
	return false;
}

bool loan_plan(struct loan *loan, const struct destination *to, const struct message *request,
	       struct trouble *trouble)
{
	(void)to;
	(void)trouble;
	for (size_t i = 0; i < loan->keyring->count; i++)
		for (size_t h = 0; has(loan->in_scope, i) && h < request->header_count; h++)
			loan->wanted |= (uint64_t)holds_placeholder(&loan->keyring->leases[i],
								    &request->headers[h])
					<< i;
	return true;
}

static void lend(const struct lease *lease, struct message *request)
{
	request->sensitive = true;
	for (size_t h = 0; h < request->header_count; h++) {
		struct header *header = &request->headers[h];
		scoped_buffer struct buffer value = { .sensitive = true };

		if (!holds_placeholder(lease, header))
			continue;
		swap_header(header->value, lease->placeholder, secret_slice(&lease->value), &value);
		header->value = message_keep(request, buffer_slice(&value));
	}
}

enum loan_result loan_collect(struct loan *loan, struct message *request, struct task *task,
			      struct trouble *trouble)
{
	struct keyring *keyring = loan->keyring;
	bool pending = false;

	keyring_stop_waiting(&loan->waiter);
	for (size_t i = 0; i < keyring->count; i++) {
		struct lease *lease = &keyring->leases[i];
		enum lease_state state =
			has(loan->wanted, i) ? lease_demand(lease, loan->since) : LEASE_READY;

		if (state == LEASE_FAILED) {
			trouble_fail(trouble, "secret-failed", "cannot get secret %s: %.*s",
				     lease->policy->name,
				     SLICE_ARGS(buffer_slice(&lease->failure)));
			return LOAN_FAILED;
		}
		pending |= state == LEASE_PENDING;
	}
	if (pending) {
		keyring_wait(keyring, &loan->waiter, task);
		return LOAN_PENDING;
	}
	for (size_t i = 0; i < keyring->count; i++)
		if (has(loan->wanted, i))
			lend(&keyring->leases[i], request);
	return LOAN_MADE;
}

void loan_name_secrets(const struct loan *loan, struct buffer *out)
{
	for (size_t i = 0; i < loan->keyring->count; i++)
		if (has(loan->wanted, i))
			buffer_format(out, "%s%s", out->len ? "," : "",
				      loan->keyring->leases[i].policy->name);
}

void loan_end(struct loan *loan)
{
	keyring_stop_waiting(&loan->waiter);
}
