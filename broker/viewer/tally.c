#include "broker/viewer/tally.h"

#include <inttypes.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

static struct tally_row *add_row(struct tally *tally)
{
	struct tally_row *row = xalloc(sizeof(*row));

	tally->rows = xgrow(tally->rows, tally->count, sizeof(struct tally_row *));
	tally->rows[tally->count] = row;
	row->position = tally->count++;
	return row;
}

uint64_t *tally_find(struct tally *tally, const struct slice *texts)
{
	scoped_buffer struct buffer key = { 0 };
	struct tally_row *row;
	struct slice text;

	for (size_t i = 0; tally->columns[i].heading && !column_is_number(&tally->columns[i]);
	     i++) {
		text_add_escaped(&key, texts[i]);
		buffer_add_byte(&key, '\0');
	}
	row = table_get(&tally->index, buffer_slice(&key));
	if (row)
		return row->numbers;
	if (tally->count == TALLY_ROWS_MAX) {
		tally->overflow.position++;
		return tally->overflow.numbers;
	}
	row = add_row(tally);
	for (struct slice rest = buffer_slice(&key); slice_cut(&rest, '\0', &text);)
		strings_adopt(&row->texts, slice_dup(text));
	table_put(&tally->index, buffer_slice(&key), row);
	return row->numbers;
}

static uint64_t weight(const struct tally_row *row)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < TALLY_COLUMNS_MAX; i++)
		sum += row->numbers[i];
	return sum;
}

static int by_weight(const void *first, const void *second)
{
	const struct tally_row *a = *(struct tally_row *const *)first;
	const struct tally_row *b = *(struct tally_row *const *)second;

	if (weight(a) != weight(b))
		return weight(a) > weight(b) ? -1 : 1;
	return a->position < b->position ? -1 : 1;
}

void tally_finish(struct tally *tally)
{
	struct tally_row *others;

	if (tally->count)
		qsort(tally->rows, tally->count, sizeof(struct tally_row *), by_weight);
	if (tally->overflow.position == 0)
		return;
	others = add_row(tally);
	memcpy(others->numbers, tally->overflow.numbers, sizeof(others->numbers));
	strings_adopt(&others->texts, xformat("(%zu more records)", tally->overflow.position));
}

static void add_bytes(uint64_t bytes, struct buffer *out)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double amount = (double)bytes / 1024;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		amount /= 1024;
	if (bytes < 1024)
		buffer_format(out, "%" PRIu64 " B", bytes);
	else
		buffer_format(out, "%.1f %s", amount, units[unit]);
}

void tally_add_cell(const struct tally *tally, const struct tally_row *row, size_t column,
		    struct buffer *out)
{
	if (tally->columns[column].kind == COLUMN_BYTES)
		add_bytes(row->numbers[column], out);
	else if (tally->columns[column].kind == COLUMN_COUNT)
		buffer_format(out, "%" PRIu64, row->numbers[column]);
	else if (column < row->texts.count)
		buffer_add_text(out, row->texts.items[column]);
}

void tally_free(struct tally *tally)
{
	for (size_t i = 0; i < tally->count; i++) {
		strings_free(&tally->rows[i]->texts);
		free(tally->rows[i]);
	}
	free(tally->rows);
	table_free(&tally->index, NULL);
}
