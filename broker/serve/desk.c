#include "broker/serve/desk.h"

#include "broker/serve/client.h"
#include "lib/base/cursor.h"
#include "proxy/front/orders.h"

/* Time for a departed client's leases to be revoked without the broker waiting for it. */
#define FAREWELL_MS 10000
#define METRICS_BACKLOG_MAX ((size_t)1 << 20)

static struct server *server;

static struct slice key_of(const uint32_t *number)
{
	return (struct slice){ (const char *)number, sizeof(*number) };
}

static bool find(uint32_t number, struct tenant *tenant)
{
	struct client *client = table_get(&server->by_number, key_of(&number));

	if (client)
		*tenant = (struct tenant){ client->policy, &client->store };
	return client != NULL;
}

/* The gate gives a number, and so can put no name of its own making in the log. */
static void annotate(struct record *record)
{
	struct slice reason = record_get(record, FIELD_REASON);
	struct client *client = server->settings->clients
					? table_get(&server->by_number, key_of(&record->caller))
					: TAILQ_FIRST(&server->clients);

	if (slice_equal(reason, SLICE("bad-token")) || slice_equal(reason, SLICE("no-token"))) {
		server->strangers++;
	} else if (client) {
		record_text(record, FIELD_CLIENT, client_logged_name(client));
		client = table_get(&server->by_name, slice_of(client->name));
		if (client)
			tally_add(&client->tally, record);
	}
}

static void forget(void *context)
{
	struct client *client = context;

	table_remove(&server->by_number, key_of(&client->number));
	LIST_REMOVE(client, departed_entry);
	client_free(client);
}

static bool on_parted(struct slice payload)
{
	struct client *client;
	uint64_t number;

	if (!cursor_number(&payload, CLIENT_NUMBER_SIZE, &number))
		return false;
	client = table_get(&server->by_number, key_of(&(uint32_t){ (uint32_t)number }));
	if (!client || !client->has_departed || client->farewell.run)
		return false;
	task_init(&client->farewell, forget, client);
	task_after(&client->farewell, FAREWELL_MS);
	return true;
}

static void add_metrics(struct buffer *out)
{
	const struct client *client;

	metrics_add_single("clients", "Clients that are served.", server->by_name.count, out);
	metrics_add_single("token_refusals_total", "Requests with no token or a wrong one.",
			   server->strangers, out);
	metrics_add_single("reloads_total", "Reloads that took effect.", server->reloads, out);
	metrics_add_single("reload_failures_total", "Reloads that left the old policy in force.",
			   server->failed_reloads, out);
	for (enum count count = 0; count < COUNTS; count++) {
		metrics_begin_series(count, out);
		TAILQ_FOREACH(client, &server->clients, entry)
			metrics_add_client(count, client->name, &client->tally, out);
	}
}

static bool on_call(uint64_t id, struct slice payload)
{
	struct gate_link *link = &server->session->gate;
	scoped_buffer struct buffer text = { 0 };
	uint64_t kind;

	if (!cursor_number(&payload, 1, &kind) || kind > FRONT_PARTED)
		return false;
	if (kind == FRONT_PARTED)
		return on_parted(payload);
	if (kind == FRONT_HEALTH && (link->stopping || !server->is_ready)) {
		gate_link_reply(link, id, link->stopping ? "draining\n" : "starting\n");
	} else if (kind == FRONT_HEALTH) {
		gate_link_send(link, GATE_ANSWER, id, SLICE("ok\n"));
	} else if (link->channel.out.len > METRICS_BACKLOG_MAX) {
		gate_link_reply(link, id, "busy\n");
	} else {
		add_metrics(&text);
		gate_link_send(link, GATE_ANSWER, id, buffer_slice(&text));
	}
	return true;
}

void desk_open(struct server *served)
{
	static const struct gate_hooks hooks = { find, annotate, on_call };

	server = served;
	server->session->gate.hooks = &hooks;
}

void desk_close(struct server *served)
{
	struct client *client;

	/* All revocations are started before any is waited for. */
	TAILQ_FOREACH(client, &served->clients, entry)
		for (size_t i = 0; i < client->policy->secrets.count; i++)
			store_revoke(&client->store, i);
	table_free(&served->by_name, NULL);
	for (struct client *next = TAILQ_FIRST(&served->clients); (client = next);) {
		next = TAILQ_NEXT(client, entry);
		client_free(client);
	}
	for (struct client *next = LIST_FIRST(&served->departed); (client = next);) {
		next = LIST_NEXT(client, departed_entry);
		client_free(client);
	}
	table_free(&served->by_number, NULL);
}
