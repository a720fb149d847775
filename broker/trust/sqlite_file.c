/* Page 1 holds the schema and page 2 the table's root. Its leaves, if it needs any, follow. */
#include "broker/trust/sqlite_file.h"

#include "lib/base/alloc.h"

#define FILE_HEAD_LEN 100
#define ROOT_PAGE 2
#define INTERIOR_KIND 5
#define LEAF_KIND 13
#define LEAF_HEAD_LEN 8

#define TYPE_NULL 0
#define TYPE_INT32 4
#define TYPE_BLOB 12
#define TYPE_TEXT 13

/* Cells fill a page from its end, and their offsets from its start. */
struct page {
	struct buffer offsets;
	char bytes[SQLITE_PAGE_SIZE];
	size_t cells_len;
};

static void add_varint(struct buffer *out, size_t number)
{
	int shift = 0;

	while (number >> shift >> 7)
		shift += 7;
	for (; shift >= 0; shift -= 7)
		buffer_add_byte(out, (char)((number >> shift & 0x7f) | (shift ? 0x80 : 0)));
}

static void add_bytes(struct sqlite_row *row, size_t type, struct slice bytes)
{
	add_varint(&row->types, type + 2 * bytes.len);
	buffer_add(&row->values, bytes);
}

void sqlite_row_add_null(struct sqlite_row *row)
{
	add_varint(&row->types, TYPE_NULL);
}

void sqlite_row_add_number(struct sqlite_row *row, uint32_t number)
{
	add_varint(&row->types, TYPE_INT32);
	buffer_add_number(&row->values, 4, number);
}

void sqlite_row_add_blob(struct sqlite_row *row, struct slice bytes)
{
	add_bytes(row, TYPE_BLOB, bytes);
}

/* Frees the row, and leaves `cell` empty if the row is too long. */
static void make_cell(struct sqlite_row *row, size_t id, struct buffer *cell)
{
	size_t head_len = row->types.len + (row->types.len < 0x7f ? 1 : 2);

	if (head_len + row->values.len <= SQLITE_ROW_MAX) {
		add_varint(cell, head_len + row->values.len);
		add_varint(cell, id);
		add_varint(cell, head_len);
		buffer_add(cell, buffer_slice(&row->types));
		buffer_add(cell, buffer_slice(&row->values));
	}
	buffer_free(&row->types);
	buffer_free(&row->values);
}

static bool page_has_room(const struct page *page, size_t len)
{
	return LEAF_HEAD_LEN + page->offsets.len + 2 + len + page->cells_len <= SQLITE_PAGE_SIZE;
}

static void page_add(struct page *page, struct slice cell)
{
	page->cells_len += cell.len;
	memcpy(page->bytes + SQLITE_PAGE_SIZE - page->cells_len, cell.at, cell.len);
	buffer_add_number(&page->offsets, 2, SQLITE_PAGE_SIZE - page->cells_len);
}

/* Fills `out` to the end of a page, and empties the page. A leaf has no last child. */
static void page_flush(struct page *page, size_t last_child, struct buffer *out)
{
	buffer_add_byte(out, last_child ? INTERIOR_KIND : LEAF_KIND);
	buffer_add_number(out, 2, 0); /* the first free block */
	buffer_add_number(out, 2, page->offsets.len / 2);
	buffer_add_number(out, 2, SQLITE_PAGE_SIZE - page->cells_len);
	buffer_add_byte(out, 0); /* fragments */
	if (last_child)
		buffer_add_number(out, 4, last_child);
	buffer_add(out, buffer_slice(&page->offsets));
	buffer_add(out, slice_skip((struct slice){ page->bytes, SQLITE_PAGE_SIZE },
				   out->len % SQLITE_PAGE_SIZE));
	buffer_free(&page->offsets);
	memset(page, 0, sizeof(*page));
}

static void write_schema(const char *table, const char *columns, struct buffer *out)
{
	/* Zeroes mean the defaults, and that the file's length says how many pages there are. */
	static const char head[FILE_HEAD_LEN] = {
		'S',	   'Q', 'L', 'i', 't', 'e', ' ', 'f',
		'o',	   'r', 'm', 'a', 't', ' ', '3', [16] = SQLITE_PAGE_SIZE >> 8,
		[18] = 1,  1,	    /* the versions that may write and read it */
		[21] = 64, 32,	32, /* payload fractions, which are fixed */
		[47] = 4,	    /* the schema's format */
		[59] = 1,	    /* UTF-8 */
	};
	scoped_free char *statement = xformat("CREATE TABLE %s (%s)", table, columns);
	scoped_free struct page *page = xalloc(sizeof(*page));
	scoped_buffer struct buffer cell = { 0 };
	struct sqlite_row row = { 0 };

	add_bytes(&row, TYPE_TEXT, SLICE("table"));
	add_bytes(&row, TYPE_TEXT, slice_of(table));
	add_bytes(&row, TYPE_TEXT, slice_of(table));
	sqlite_row_add_number(&row, ROOT_PAGE);
	add_bytes(&row, TYPE_TEXT, slice_of(statement));
	make_cell(&row, 1, &cell);
	page_add(page, buffer_slice(&cell));
	buffer_add(out, (struct slice){ head, sizeof(head) });
	page_flush(page, 0, out);
}

void sqlite_file_write(const char *table, const char *columns, struct sqlite_row *rows,
		       size_t count, struct buffer *out)
{
	scoped_free struct page *root = xalloc(sizeof(*root)), *leaf = xalloc(sizeof(*leaf));
	scoped_buffer struct buffer leaves = { 0 };
	size_t leaf_number = ROOT_PAGE + 1, id = 0;

	write_schema(table, columns, out);
	for (size_t i = 0; i < count; i++) {
		scoped_buffer struct buffer cell = { 0 }, pointer = { 0 };

		make_cell(&rows[i], id + 1, &cell);
		if (cell.len == 0 || id == SQLITE_ROWS_MAX)
			continue;
		if (!page_has_room(leaf, cell.len)) {
			page_flush(leaf, 0, &leaves);
			buffer_add_number(&pointer, 4, leaf_number++);
			add_varint(&pointer, id);
			page_add(root, buffer_slice(&pointer));
		}
		page_add(leaf, buffer_slice(&cell));
		id++;
	}
	if (leaves.len)
		page_flush(root, leaf_number, out);
	page_flush(leaf, 0, &leaves);
	buffer_add(out, buffer_slice(&leaves));
}
