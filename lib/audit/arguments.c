#include "lib/audit/arguments.h"

#include "lib/base/text.h"

void arguments_to_json(const struct strings *arguments, bool more, struct buffer *json)
{
	size_t room = ARGUMENT_BYTES_MAX, count = 0;

	buffer_add_byte(json, '[');
	for (; count < arguments->count && count < ARGUMENTS_MAX && room; count++) {
		struct slice whole = slice_of(arguments->items[count]),
			     kept = slice_head(whole, room);

		buffer_add_text(json, count ? "," : "");
		text_add_json(json, kept);
		room -= kept.len;
		more |= kept.len < whole.len;
	}
	if (more || count < arguments->count)
		buffer_add_text(json, count ? ",\"...\"" : "\"...\"");
	buffer_add_byte(json, ']');
}
