/* Reading a log line by line, in bounded memory. */
#pragma once

#include <jansson.h>

#include "lib/audit/record.h"
#include "lib/base/error.h"

struct audit_reader {
	int fd;
	struct buffer bytes;
	size_t last_len; /* of the line handed out last, still at the front of `bytes` */
	uint64_t line_number;
};

/* Leaves the descriptor open. */
static inline void audit_reader_free(struct audit_reader *reader)
{
	buffer_free(&reader->bytes);
}

#define scoped_reader __attribute__((cleanup(audit_reader_free)))

enum read_result {
	READ_FAILED = -1,
	READ_END, /* for now; what is left in `bytes` is an unfinished line */
	READ_LINE,
	READ_TOO_LONG,
};

/* `line` has no newline, and is valid until the next call. */
enum read_result audit_read_line(struct audit_reader *reader, struct slice *line,
				 struct error *err);

/* Fills in the text and number fields, which point into `object`. False for an unknown event. */
MUST_CHECK bool record_from_json(const json_t *object, struct record *record);
