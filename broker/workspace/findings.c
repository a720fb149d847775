#include "broker/workspace/findings.h"

#include <stdarg.h>
#include <stdio.h>

void findings_warn(const struct workspace_setup *setup, const char *warning, const char *path,
		   const char *format, ...)
{
	char detail[RECORD_TEXT_MAX];
	struct record record;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_WARNING, warning);
	record_text(&record, FIELD_PATH, path);
	record_text(&record, FIELD_DETAIL, detail);
	ledger_add(setup->ledger, &record);
}

void findings_make_room(const struct workspace_setup *setup)
{
	struct announcer *announcer = &setup->ledger->announcer;

	announce_flush(announcer);
	announce_reset(announcer);
}
