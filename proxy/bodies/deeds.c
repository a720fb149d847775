#include "proxy/bodies/deeds.h"

#include "lib/base/alloc.h"
#include "lib/policy/terms/git_names.h"
#include "proxy/journal.h"

void deeds_add(struct deeds *deeds, struct deed deed, struct slice old_id, struct slice new_id)
{
	char *storage = xformat("%.*s%.*s%.*s", SLICE_ARGS(old_id), SLICE_ARGS(new_id),
				SLICE_ARGS(deed.name));

	old_id.at = storage;
	new_id.at = old_id.at + old_id.len;
	deed.name.at = new_id.at + new_id.len;
	deeds->items = xgrow(deeds->items, deeds->count, sizeof(*deeds->items));
	deeds->items[deeds->count++] = (struct listed_deed){
		.deed = deed, .old_id = old_id, .new_id = new_id, .storage = storage
	};
	/* The array grows by doubling. */
	deeds->size += 2 * sizeof(*deeds->items) + old_id.len + new_id.len + deed.name.len;
}

void deeds_free(struct deeds *deeds)
{
	for (size_t i = 0; i < deeds->count; i++)
		free(deeds->items[i].storage);
	free(deeds->items);
	*deeds = (struct deeds){ 0 };
}

/* Or a deed under a generous rule would carry the others past their own limit. */
static bool is_tighter(const struct rule *rule, const struct rule *other)
{
	uint64_t limit = rule_upload_limit(rule), other_limit = rule_upload_limit(other);

	return limit && (!other_limit || limit < other_limit);
}

bool deeds_judge(struct deeds *deeds, const struct policy *policy, struct access access,
		 const struct rule **rule, struct trouble *trouble)
{
	bool allowed = true;

	for (size_t i = 0; i < deeds->count; i++) {
		struct verdict *verdict = &deeds->items[i].verdict;

		access.deed = deeds->items[i].deed;
		*verdict = judge_request(policy, &access);
		if (allowed && verdict->refusal)
			trouble_from_verdict(trouble, verdict, &access, NULL);
		else if (allowed && (i == 0 || is_tighter(verdict->rule, *rule)))
			*rule = verdict->rule;
		allowed &= !verdict->refusal;
	}
	return allowed;
}

void deeds_explain(const struct listed_deed *item, struct access access,
		   const struct trouble *cause, struct trouble *trouble)
{
	access.deed = item->deed;
	if (item->verdict.refusal) {
		trouble_from_verdict(trouble, &item->verdict, &access, NULL);
		return;
	}
	trouble_deny(trouble, "refused-together", "its whole request was refused: %s",
		     cause->detail);
	trouble_remedy(trouble, "%s", cause->remedy);
}

static void describe(const struct listed_deed *item, struct record *record)
{
	if (item->deed.kind == DEED_CALL) {
		record->event = EVENT_TOOL;
		record_slice(record, FIELD_TOOL, item->deed.name);
		return;
	}
	record->event = EVENT_REF;
	record_slice(record, FIELD_REF, item->deed.name);
	record_slice(record, FIELD_OLD, item->old_id);
	record_slice(record, FIELD_NEW, item->new_id);
	record_text(record, FIELD_ACTION,
		    item->deed.kind == DEED_DELETE   ? "delete"
		    : git_is_no_object(item->old_id) ? "create"
						     : "update");
}

void deeds_record(const struct deeds *deeds, const struct record *request,
		  const struct access *access, const struct trouble *cause)
{
	for (size_t i = 0; i < deeds->count; i++) {
		const struct listed_deed *item = &deeds->items[i];
		struct record record = *request;
		struct trouble trouble;

		/* An option is free text, as a query is. */
		if (item->deed.kind == DEED_PUSH_OPTION)
			continue;
		describe(item, &record);
		if (cause) {
			deeds_explain(item, *access, cause, &trouble);
			trouble_describe(&trouble, &record);
		} else {
			journal_allow(&record, item->verdict.rule);
		}
		uplink_record(&record);
	}
}
