#include "broker/audit/announce.h"

#include "lib/audit/describe.h"
#include "lib/base/report.h"

/* Programs make reverse look-ups unasked and do without them, and no rule could allow one. */
static bool is_noise(const struct record *record)
{
	return record->event == EVENT_DNS &&
	       slice_ends(record_get(record, FIELD_HOST), SLICE(".arpa"));
}

void announce(struct announcer *announcer, const struct record *record)
{
	scoped_buffer struct buffer line = { 0 };

	if (announcer->quiet || !record_is_trouble(record) || is_noise(record))
		return;
	describe_trouble(record, &line);
	for (char *nul; (nul = memchr(line.storage, '\0', line.len));)
		*nul = '?';
	/* Limits are few, and say why a workload died, so there is always room for them. */
	if (announcer->lines.count < ANNOUNCEMENTS_MAX * (record->event == EVENT_LIMIT ? 2U : 1U))
		strings_add_once(&announcer->lines, buffer_text(&line));
	else if (!announcer->overflowed)
		announcer->overflowed = !strings_contain(&announcer->lines, buffer_text(&line));
	if (!announcer->must_wait || !announcer->must_wait())
		announce_flush(announcer);
}

void announce_flush(struct announcer *announcer)
{
	while (announcer->shown < announcer->lines.count)
		report("%s", announcer->lines.items[announcer->shown++]);
	if (announcer->overflowed && !announcer->overflow_shown)
		report("there is more than fits here; see `exeat log --denied`");
	announcer->overflow_shown = announcer->overflowed;
}
