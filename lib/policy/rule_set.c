#include "lib/policy/rule_set.h"

#include "lib/base/alloc.h"

struct rule_set *rule_set_new(void)
{
	return xalloc(sizeof(struct rule_set));
}

void rule_set_free(struct rule_set *set)
{
	table_free(&set->by_text, NULL);
	table_free(&set->by_name, NULL);
	table_free(&set->by_suffix, NULL);
	table_free(&set->by_subnet, NULL);
	for (size_t i = 0; i < set->count; i++)
		rule_free(set->rules[i]);
	free(set->rules);
	free(set);
}

static struct slice subnet_key(const struct subnet *subnet)
{
	_Static_assert(sizeof(*subnet) == sizeof(subnet->base) + 1, "a key must have no padding");
	return (struct slice){ (const char *)subnet, sizeof(*subnet) };
}

static void note_prefix(struct rule_set *set, uint8_t prefix)
{
	size_t at = 0;

	while (at < set->prefix_count && set->prefixes[at] > prefix)
		at++;
	if (at < set->prefix_count && set->prefixes[at] == prefix)
		return;
	memmove(set->prefixes + at + 1, set->prefixes + at, set->prefix_count++ - at);
	set->prefixes[at] = prefix;
}

/* A rule for a whole host goes first, because it tends to end a search. */
static void add_to_bucket(struct table *table, struct slice key, struct rule *rule)
{
	struct rule *first = table_get(table, key);

	if (first && !rule_reads_requests(first) && rule_reads_requests(rule)) {
		rule->next_in_bucket = first->next_in_bucket;
		first->next_in_bucket = rule;
	} else {
		rule->next_in_bucket = first;
		table_put(table, key, rule);
	}
}

void rule_set_add(struct rule_set *set, struct rule *rule)
{
	struct rule *same = table_get(&set->by_text, slice_of(rule->text));

	if (same) {
		same->inspect |= rule->inspect;
		same->grants_itself |= rule->grants_itself;
		rule_free(rule);
		return;
	}
	table_put(&set->by_text, slice_of(rule->text), rule);
	set->rules = xgrow(set->rules, set->count, sizeof(struct rule *));
	rule->position = set->count++;
	set->rules[rule->position] = rule;
	switch (rule->host.kind) {
	case HOST_NAME:
		add_to_bucket(&set->by_name, rule->host.name, rule);
		break;
	case HOST_WILDCARD:
		add_to_bucket(&set->by_suffix, host_pattern_suffix(&rule->host), rule);
		break;
	case HOST_SUBNET:
		add_to_bucket(&set->by_subnet, subnet_key(&rule->host.subnet), rule);
		note_prefix(set, rule->host.subnet.prefix);
		break;
	}
}

struct rule_search rule_search(const struct rule_set *set, struct host_pattern host)
{
	return (struct rule_search){
		.set = set, .host = host, .suffix = host.name, .patience = SIZE_MAX
	};
}

static bool open_subnet_bucket(struct rule_search *search)
{
	const struct rule_set *set = search->set;
	struct subnet around;

	if (search->tried_prefixes == set->prefix_count)
		return false;
	around = subnet_around(&search->host.subnet.base, set->prefixes[search->tried_prefixes++]);
	search->next = table_get(&set->by_subnet, subnet_key(&around));
	return true;
}

static bool open_name_bucket(struct rule_search *search)
{
	struct slice label;

	if (!search->tried_name) {
		search->tried_name = true;
		search->next = table_get(&search->set->by_name, search->host.name);
		return true;
	}
	if (search->tried_root || search->set->by_suffix.count == 0)
		return false;
	search->tried_root = !slice_cut(&search->suffix, '.', &label);
	search->next = table_get(&search->set->by_suffix, search->suffix);
	return true;
}

const struct rule *rule_search_next(struct rule_search *search)
{
	bool is_subnet = search->host.kind == HOST_SUBNET;

	while (search->patience) {
		const struct rule *rule = search->next;

		if (!rule) {
			if (!(is_subnet ? open_subnet_bucket(search) : open_name_bucket(search)))
				break;
			continue;
		}
		search->next = rule->next_in_bucket;
		search->patience--;
		if (rule->host.kind == HOST_NAME || host_pattern_covers(&rule->host, &search->host))
			return rule;
	}
	return NULL;
}
