#include "lib/base/table.h"

#include "lib/base/alloc.h"
#include "lib/base/random.h"

#define BUCKETS_MIN 16
#define PRIME ((UINT64_C(1) << 61) - 1)

struct table_entry {
	struct table_entry *next;
	void *value;
	uint64_t hash;
	size_t key_len;
	char key[];
};

static uint64_t secret_point;

__attribute__((constructor)) static void choose_secret_point(void)
{
	random_bytes(&secret_point, sizeof(secret_point));
	secret_point = secret_point % (PRIME - 2) + 2;
}

/*
 * A workload chooses many of the keys. Reading a key as a polynomial, and evaluating it at a
 * secret point, leaves no way to choose keys that collide.
 */
static uint64_t hash_of(struct slice key)
{
	uint64_t hash = key.len;

	for (; key.len; key = slice_skip(key, 7)) {
		uint64_t word = 0;
		unsigned __int128 product;

		memcpy(&word, key.at, size_min(key.len, 7));
		product = (unsigned __int128)(hash + word) * secret_point;
		hash = (uint64_t)(product & PRIME) + (uint64_t)(product >> 61);
		hash = (hash & PRIME) + (hash >> 61);
	}
	return hash;
}

static struct table_entry **find(const struct table *table, struct slice key, uint64_t hash)
{
	struct table_entry **link = &table->buckets[hash & (table->bucket_count - 1)];

	while (*link && ((*link)->hash != hash ||
			 !slice_equal(key, (struct slice){ (*link)->key, (*link)->key_len })))
		link = &(*link)->next;
	return link;
}

static void grow(struct table *table)
{
	size_t count = table->bucket_count ? table->bucket_count * 2 : BUCKETS_MIN;
	struct table_entry **buckets = xalloc(count * sizeof(struct table_entry *));

	for (size_t i = 0; i < table->bucket_count; i++) {
		for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			entry->next = buckets[entry->hash & (count - 1)];
			buckets[entry->hash & (count - 1)] = entry;
		}
	}
	free(table->buckets);
	table->buckets = buckets;
	table->bucket_count = count;
}

void *table_get(const struct table *table, struct slice key)
{
	struct table_entry *entry = table->count ? *find(table, key, hash_of(key)) : NULL;

	return entry ? entry->value : NULL;
}

void table_put(struct table *table, struct slice key, void *value)
{
	uint64_t hash = hash_of(key);
	struct table_entry **link;

	if (table->count >= table->bucket_count)
		grow(table);
	link = find(table, key, hash);
	if (!*link) {
		*link = xalloc(sizeof(**link) + key.len);
		(*link)->hash = hash;
		(*link)->key_len = key.len;
		if (key.len)
			memcpy((*link)->key, key.at, key.len);
		table->count++;
	}
	(*link)->value = value;
}

void table_remove(struct table *table, struct slice key)
{
	struct table_entry **link = table->count ? find(table, key, hash_of(key)) : NULL;
	struct table_entry *entry = link ? *link : NULL;

	if (!entry)
		return;
	*link = entry->next;
	free(entry);
	table->count--;
}

void table_free(struct table *table, void (*release)(void *value))
{
	for (size_t i = 0; i < table->bucket_count; i++) {
		for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			if (release)
				release(entry->value);
			free(entry);
		}
	}
	free(table->buckets);
	*table = (struct table){ 0 };
}
