#include "lib/audit/trouble.h"

#include <stdarg.h>
#include <stdio.h>

static PRINTF_LIKE(4, 0) void begin(struct trouble *trouble, bool denied, const char *code,
				    const char *format, va_list args)
{
	*trouble = (struct trouble){ .denied = denied, .code = code };
	(void)vsnprintf(trouble->detail, sizeof(trouble->detail), format, args);
}

void trouble_deny(struct trouble *trouble, const char *reason, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	begin(trouble, true, reason, format, args);
	va_end(args);
}

void trouble_fail(struct trouble *trouble, const char *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	begin(trouble, false, error, format, args);
	va_end(args);
}

void trouble_remedy(struct trouble *trouble, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(trouble->remedy, sizeof(trouble->remedy), format, args);
	va_end(args);
}

void trouble_from_verdict(struct trouble *trouble, const struct verdict *verdict,
			  const struct access *access, const struct address *address)
{
	scoped_buffer struct buffer detail = { 0 };
	scoped_buffer struct buffer remedy = { 0 };

	verdict_explain(verdict, access, address, &detail, &remedy);
	trouble_deny(trouble, refusal_name(verdict->refusal), "%s", buffer_text(&detail));
	trouble_remedy(trouble, "%s", buffer_text(&remedy));
	trouble->rule = verdict->rule ? rule_text(verdict->rule) : NULL;
	if (address)
		address_format(address, trouble->address);
}

void trouble_describe(const struct trouble *trouble, struct record *record)
{
	if (trouble->denied)
		record_text(record, FIELD_DECISION, "deny");
	record_text(record, trouble->denied ? FIELD_REASON : FIELD_ERROR, trouble->code);
	record_text(record, FIELD_RULE, trouble->rule);
	record_text(record, FIELD_ADDRESS, trouble->address);
	record_text(record, FIELD_DETAIL, trouble->detail);
	record_text(record, FIELD_REMEDY, trouble->remedy);
}
