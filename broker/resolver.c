#include "broker/resolver.h"

#include <netdb.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"
#include "lib/base/workers.h"
#include "tapnet/routes.h"

#define THREADS_MAX 32
#define WAITERS_MAX 16384

struct waiter {
	void (*done)(void *context, uint64_t id, const struct resolution *result);
	void *context;
	uint64_t id;
};

/* All who ask for a name while it is being looked up share the answer, so a slow name takes one
 * thread. */
struct lookup {
	struct work work;
	struct host host;
	struct resolution result;
	struct waiter *waiters;
	size_t waiter_count;
};

static struct {
	struct workers *workers;
	struct table lookups;
	size_t waiter_count;
} resolver;

static void add_address(struct resolution *result, const struct address *address)
{
	for (size_t i = 0; i < result->count; i++)
		if (address_equal(&result->found[i].address, address))
			return;
	if (result->count < ARRAY_SIZE(result->found))
		result->found[result->count++].address = *address;
}

static void ask_system(const char *name, struct resolution *result)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *answers;
	int code = getaddrinfo(name, NULL, &hints, &answers);

	if (code != 0) {
		result->failure = gai_strerror(code);
		return;
	}
	for (const struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
		union socket_address place = { 0 };
		struct address address;
		uint16_t port;

		memcpy(&place, answer->ai_addr, size_min(answer->ai_addrlen, sizeof(place)));
		if (address_from_socket(&place, &address, &port))
			add_address(result, &address);
	}
	freeaddrinfo(answers);
}

static void look_up(struct work *work)
{
	struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
	struct resolution *result = &lookup->result;

	if (lookup->host.is_address)
		add_address(result, &lookup->host.address);
	else
		ask_system(lookup->host.text, result);
	for (size_t i = 0; i < result->count; i++)
		if (routes_is_local(&result->found[i].address, &result->found[i].own) < 0)
			result->failure = "the routing table cannot be read";
}

static void deliver(struct work *work)
{
	struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);

	table_remove(&resolver.lookups, slice_of(lookup->host.text));
	resolver.waiter_count -= lookup->waiter_count;
	for (const struct waiter *waiter = lookup->waiters;
	     waiter < lookup->waiters + lookup->waiter_count; waiter++)
		waiter->done(waiter->context, waiter->id, &lookup->result);
	free(lookup->waiters);
	free(lookup);
}

void resolver_look_up(const struct host *host,
		      void (*done)(void *context, uint64_t id, const struct resolution *result),
		      void *context, uint64_t id)
{
	struct lookup *lookup = table_get(&resolver.lookups, slice_of(host->text));

	if (resolver.waiter_count == WAITERS_MAX) {
		done(context, id,
		     &(struct resolution){ .failure = "too many look-ups are waiting" });
		return;
	}
	if (!resolver.workers)
		resolver.workers = workers_new(THREADS_MAX);
	if (!lookup) {
		lookup = xalloc(sizeof(*lookup));
		lookup->work = (struct work){ .run = look_up, .done = deliver };
		lookup->host = *host;
		table_put(&resolver.lookups, slice_of(host->text), lookup);
		workers_submit(resolver.workers, &lookup->work);
	}
	lookup->waiters = xgrow(lookup->waiters, lookup->waiter_count, sizeof(struct waiter));
	lookup->waiters[lookup->waiter_count++] = (struct waiter){ done, context, id };
	resolver.waiter_count++;
}
