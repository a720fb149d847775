#include "broker/audit/fold.h"

#include "lib/base/alloc.h"

struct fold {
	struct fold *next;
	uint64_t seen, unwritten;
	struct record record; /* filled in when folding starts; points into `text` */
	struct buffer text;
};

static void keep_copy(struct fold *fold, const struct record *record)
{
	size_t starts[FIELD_KINDS] = { 0 };

	fold->record = *record;
	for (int pass = 0; pass < 2; pass++) {
		for (enum audit_field field = 0; field < FIELD_KINDS; field++) {
			if (!record_has(record, field) || field_type(field) == FIELD_IS_NUMBER)
				continue;
			if (pass == 0) {
				starts[field] = fold->text.len;
				buffer_add(&fold->text, record->values[field].text);
			} else {
				fold->record.values[field].text.at =
					buffer_slice(&fold->text).at + starts[field];
			}
		}
	}
}

/* The same program, started anew for each try, is still the same flood. */
static struct record kind_of(const struct record *record)
{
	struct record kind = *record;

	kind.present &= ~(UINT64_C(1) << FIELD_ID | UINT64_C(1) << FIELD_PID);
	return kind;
}

bool fold(struct folder *folder, const struct record *record)
{
	scoped_buffer struct buffer key = { 0 };
	struct record kind;
	struct fold *fold;

	if (!record_is_denial(record) && record->event != EVENT_LIMIT &&
	    !record_has(record, FIELD_WARNING))
		return false;
	kind = kind_of(record);
	buffer_add_byte(&key, (char)kind.event);
	record_add_json_fields(&kind, &key);
	fold = table_get(&folder->by_kind, buffer_slice(&key));
	if (!fold && folder->by_kind.count == FOLD_KINDS_MAX)
		return false;
	if (!fold) {
		fold = xalloc(sizeof(*fold));
		fold->next = folder->folds;
		folder->folds = fold;
		table_put(&folder->by_kind, buffer_slice(&key), fold);
	}
	if (++fold->seen == FOLD_AFTER)
		keep_copy(fold, &kind);
	fold->unwritten += fold->seen > FOLD_AFTER;
	return fold->seen > FOLD_AFTER;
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
	folder->folds = NULL;
}
