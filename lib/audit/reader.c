#include "lib/audit/reader.h"

#include "lib/audit/chain.h"

#define READ_STEP 65536

enum read_result audit_read_line(struct audit_reader *reader, struct slice *line, struct error *err)
{
	buffer_consume(&reader->bytes, reader->last_len);
	reader->last_len = 0;
	for (;;) {
		struct slice rest = buffer_slice(&reader->bytes);
		ssize_t got;

		if (slice_cut(&rest, '\n', line)) {
			reader->last_len = line->len + 1;
			reader->line_number++;
			return READ_LINE;
		}
		if (reader->bytes.len > AUDIT_LINE_MAX)
			return READ_TOO_LONG;
		got = read(reader->fd, buffer_reserve(&reader->bytes, READ_STEP), READ_STEP);
		if (got < 0) {
			error_errno(err, "cannot read it");
			return READ_FAILED;
		}
		if (got == 0)
			return READ_END;
		buffer_commit(&reader->bytes, (size_t)got);
	}
}

bool record_from_json(const json_t *object, struct record *record)
{
	const char *name = json_string_value(json_object_get(object, "event"));
	enum audit_event event = 0;

	while (name && event < EVENT_KINDS && strcmp(name, event_name(event)) != 0)
		event++;
	if (!name || event == EVENT_KINDS)
		return false;
	record_init(record, event);
	for (enum audit_field field = 0; field < FIELD_KINDS; field++) {
		const json_t *value = json_object_get(object, field_name(field));

		if (field_type(field) == FIELD_IS_NUMBER && json_is_integer(value))
			record_number(record, field, (uint64_t)json_integer_value(value));
		else if (field_type(field) == FIELD_IS_TEXT && json_is_string(value))
			record_slice(record, field,
				     (struct slice){ json_string_value(value),
						     json_string_length(value) });
	}
	return true;
}
