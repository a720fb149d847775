/*
 * Writes an SQLite database of one small table. Loading the library for this would slow every
 * launch, and its file format is documented and stable.
 */
#pragma once

#include "lib/base/buffer.h"

#define SQLITE_PAGE_SIZE 16384
/* A longer row would need overflow pages, and more rows a deeper tree. */
#define SQLITE_ROW_MAX (SQLITE_PAGE_SIZE - 35)
#define SQLITE_ROWS_MAX 1024

/* All zeroes is an empty row. Columns that are left out at its end are null. */
struct sqlite_row {
	struct buffer types, values;
};

void sqlite_row_add_null(struct sqlite_row *row);
void sqlite_row_add_number(struct sqlite_row *row, uint32_t number);
void sqlite_row_add_blob(struct sqlite_row *row, struct slice bytes);

/* Adds the file to `out` and frees the rows' contents. Rows past either ceiling are left out. */
void sqlite_file_write(const char *table, const char *columns, struct sqlite_row *rows,
		       size_t count, struct buffer *out);
