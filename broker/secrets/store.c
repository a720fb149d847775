#include "broker/secrets/store.h"

#include "broker/secrets/source.h"
#include "launch/environment.h"
#include "lib/base/random.h"
#include "proxy/protocol.h"

#define PLACEHOLDER_PREFIX "exeat_"
#define PLACEHOLDER_RANDOM_LEN 34

static const struct source *const sources[] = {
	[SOURCE_ENV] = &source_env,
	[SOURCE_FILE] = &source_file,
};

static int fetch(const struct secret_policy *secret, struct secret *value, struct error *err)
{
	if (secret->from.kind > SOURCE_FILE || secret->from.field)
		return error_set(err, "this build cannot read that source");
	if (sources[secret->from.kind]->fetch(&secret->from, value, err) < 0)
		return -1;
	if (value->len == 0 || value->len > SECRET_VALUE_MAX)
		return error_set(err, "its value is empty, or over %d bytes", SECRET_VALUE_MAX);
	if (strcspn(value->bytes, "\r\n") != value->len)
		return error_set(
			err, "its value holds a line break or a NUL, which no header can carry");
	return 0;
}

int store_open(struct store *store, const struct policy *policy, struct ledger *ledger,
	       const sigset_t *callers_mask, struct error *err)
{
	*store = (struct store){ .policy = policy, .ledger = ledger, .callers_mask = callers_mask };
	for (size_t i = 0; i < policy->secrets.count; i++) {
		char placeholder[sizeof(PLACEHOLDER_PREFIX) + PLACEHOLDER_RANDOM_LEN] =
			PLACEHOLDER_PREFIX;
		scoped_secret struct secret value = { 0 };

		if (fetch(&policy->secrets.items[i], &value, err) < 0)
			return error_prefix(err, "secret %s", policy->secrets.items[i].name);
		random_text(placeholder + strlen(PLACEHOLDER_PREFIX), PLACEHOLDER_RANDOM_LEN,
			    ALPHABET_ALPHANUMERIC);
		strings_add(&store->placeholders, placeholder);
	}
	return 0;
}

int store_furnish(struct store *store, struct view *view, struct strings *environment,
		  struct error *err)
{
	(void)err;
	for (size_t i = 0; i < store->policy->secrets.count; i++) {
		const struct secret_policy *secret = &store->policy->secrets.items[i];

		environment_set(environment, secret->name, store->placeholders.items[i]);
		if (secret->from.kind == SOURCE_FILE)
			view_cover(view, STEP_SEAL, secret->from.location);
	}
	return 0;
}

int store_start(struct store *store, int root, struct error *err)
{
	(void)store;
	(void)root;
	(void)err;
	return 0;
}

void store_hydrate(struct store *store, size_t index,
		   void (*done)(void *context, uint64_t id, const struct grant *grant),
		   void *context, uint64_t id)
{
	store_lease(store, index, done, context, id);
}

void store_lease(struct store *store, size_t index,
		 void (*done)(void *context, uint64_t id, const struct grant *grant), void *context,
		 uint64_t id)
{
	const struct secret_policy *secret = &store->policy->secrets.items[index];
	uint64_t life_ms = sources[secret->from.kind]->is_volatile ? 0 : LEASE_FOREVER;
	scoped_secret struct secret value = { 0 };
	struct error err;

	if (fetch(secret, &value, &err) < 0)
		done(context, id, &(struct grant){ .failure = err.text });
	else
		done(context, id, &(struct grant){ NULL, secret_slice(&value), life_ms, life_ms });
}

void store_close(struct store *store)
{
	strings_free(&store->placeholders);
}
