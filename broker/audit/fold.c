#include "broker/audit/fold.h"

#include "lib/base/alloc.h"

#define ALLOWANCE_SHARE 64
#define PAUSE_MS 1000
#define HOUR_MS (UINT64_C(60) * 60 * 1000)

struct fold {
	struct fold *next;
	uint64_t seen, unwritten;
	struct record record; /* points into `text` */
	struct buffer text;
};

void fold_init(struct folder *folder, uint64_t room, uint64_t now)
{
	uint64_t share = room / ALLOWANCE_SHARE;

	folder->allowance = (int64_t)(share < FOLD_ALLOWANCE_MAX ? share : FOLD_ALLOWANCE_MAX);
	folder->balance = folder->allowance;
	folder->refilled_at = now;
}

static void refill(struct folder *folder, uint64_t now)
{
	uint64_t hours = (now - folder->refilled_at) / HOUR_MS;

	folder->refilled_at += hours * HOUR_MS;
	folder->balance += (int64_t)hours * (folder->allowance / 24);
	if (folder->balance > folder->allowance)
		folder->balance = folder->allowance;
}

static bool is_rationed(const struct record *record)
{
	return record_is_denial(record) || record->event == EVENT_LIMIT;
}

/* The same program, started anew for each try, is still the same flood. */
static struct record kind_of(const struct record *record)
{
	struct record kind = *record;

	kind.present &= ~(FIELD_BIT(FIELD_ID) | FIELD_BIT(FIELD_PID));
	return kind;
}

static struct record broad_kind_of(const struct record *record, uint64_t fields)
{
	struct record kind = *record;

	kind.present &= fields;
	record_text(&kind, FIELD_DETAIL, "there were too many to record one by one");
	return kind;
}

/* NULL if the kind is new and the table has `max` already. */
static struct fold *fold_for(struct folder *folder, struct table *table, size_t max,
			     const struct record *kind)
{
	scoped_buffer struct buffer key = { 0 };
	struct fold *fold;

	buffer_add_byte(&key, (char)kind->event);
	record_add_json_fields(kind, &key);
	fold = table_get(table, buffer_slice(&key));
	if (fold || table->count >= max)
		return fold;
	fold = xalloc(sizeof(*fold));
	record_copy(&fold->record, &fold->text, kind);
	fold->next = folder->folds;
	folder->folds = fold;
	table_put(table, buffer_slice(&key), fold);
	return fold;
}

static struct fold *broad_fold_for(struct folder *folder, const struct record *record)
{
	struct record kind =
		broad_kind_of(record, FIELD_BIT(FIELD_DECISION) | FIELD_BIT(FIELD_REASON) |
					      FIELD_BIT(FIELD_LIMIT));
	struct fold *fold = fold_for(folder, &folder->by_broad_kind, FOLD_BROAD_KINDS_MAX, &kind);

	if (fold)
		return fold;
	/* Only a compromised gate has so many reasons. This leaves two kinds for each event. */
	kind = broad_kind_of(record, record_is_denial(record) ? FIELD_BIT(FIELD_DECISION) : 0);
	return fold_for(folder, &folder->by_broad_kind, SIZE_MAX, &kind);
}

bool fold(struct folder *folder, const struct record *record, uint64_t now)
{
	struct record kind;
	struct fold *fold;

	if (!is_rationed(record) && !record_has(record, FIELD_WARNING))
		return false;
	/* What leaves must be in the file first, and a count is not. */
	if (slice_equal(record_get(record, FIELD_DECISION), SLICE("allow")))
		return false;
	refill(folder, now);
	kind = kind_of(record);
	fold = is_rationed(record) && folder->balance <= 0
		       ? broad_fold_for(folder, record)
		       : fold_for(folder, &folder->by_kind, FOLD_KINDS_MAX, &kind);
	if (!fold || ++fold->seen <= FOLD_AFTER)
		return false;
	fold->unwritten++;
	return true;
}

void fold_charge(struct folder *folder, const struct record *record, size_t bytes)
{
	if (is_rationed(record))
		folder->balance -= (int64_t)bytes;
}

uint64_t fold_pause(struct folder *folder)
{
	if (folder->balance > 0 || folder->pause == 0)
		folder->pause = PAUSE_MS;
	else if (folder->pause < HOUR_MS)
		folder->pause *= 2;
	return folder->pause;
}

void fold_flush(struct folder *folder, void (*write)(void *context, const struct record *record),
		void *context)
{
	for (struct fold *fold = folder->folds; fold; fold = fold->next) {
		if (fold->unwritten == 0)
			continue;
		record_number(&fold->record, FIELD_COUNT, fold->unwritten);
		fold->unwritten = 0;
		write(context, &fold->record);
	}
}

static void release(void *value)
{
	struct fold *fold = value;

	buffer_free(&fold->text);
	free(fold);
}

void fold_free(struct folder *folder)
{
	table_free(&folder->by_kind, release);
	table_free(&folder->by_broad_kind, release);
	folder->folds = NULL;
}
