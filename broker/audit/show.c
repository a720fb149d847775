#include "broker/audit/show.h"

#include <inttypes.h>

#include "lib/audit/describe.h"
#include "lib/base/text.h"

#define SECONDS_END 19 /* in an RFC 3339 time */

static const enum audit_field details[] = {
	FIELD_CLIENT,	 FIELD_NAME,	 FIELD_TYPE,  FIELD_ACTION,  FIELD_LIMIT,
	FIELD_STATUS,	 FIELD_SIGNAL,	 FIELD_MODE,  FIELD_ADDRESS, FIELD_SECRET,
	FIELD_BYTES_OUT, FIELD_BYTES_IN, FIELD_PID,   FIELD_PPID,    FIELD_EXE,
	FIELD_COUNT,	 FIELD_REASON,	 FIELD_ERROR, FIELD_WARNING,
};

static void add_details(const struct record *record, struct buffer *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		if (!record_has(record, details[i]))
			continue;
		buffer_format(line, "%s%s=", slice_ends(buffer_slice(line), SLICE(" ")) ? "" : " ",
			      field_name(details[i]));
		if (field_type(details[i]) == FIELD_IS_NUMBER)
			buffer_format(line, "%" PRIu64, record->values[details[i]].number);
		else
			text_add_shell_word(line, record->values[details[i]].text);
	}
}

void show_record(const json_t *object, const struct record *record, struct buffer *out)
{
	struct slice time = slice_of(json_string_value(json_object_get(object, "time")));
	const json_t *arguments = json_object_get(object, "args");
	scoped_buffer struct buffer line = { 0 };

	buffer_format(&line, "%.*sZ %-8s %-5.*s ", SLICE_ARGS(slice_head(time, SECONDS_END)),
		      event_name(record->event), SLICE_ARGS(record_get(record, FIELD_DECISION)));
	describe_subject(record, &line);
	add_details(record, &line);
	for (size_t i = 0; i < json_array_size(arguments); i++) {
		buffer_add_text(&line, i ? " " : " -- ");
		text_add_shell_word(&line,
				    slice_of(json_string_value(json_array_get(arguments, i))));
	}
	if (record_has(record, FIELD_DETAIL))
		buffer_format(&line, ": %.*s", SLICE_ARGS(record_get(record, FIELD_DETAIL)));
	if (record_has(record, FIELD_REMEDY))
		buffer_format(&line, "; %.*s", SLICE_ARGS(record_get(record, FIELD_REMEDY)));
	text_add_escaped(out, buffer_slice(&line));
	buffer_add_byte(out, '\n');
}
