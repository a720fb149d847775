#include "broker/audit/announce.h"

#include "lib/audit/describe.h"
#include "lib/base/report.h"

/* Programs look for services and reverse names unasked, and no rule would get them an answer. */
static bool is_noise(const struct record *record)
{
	struct slice name = record_get(record, FIELD_HOST);

return record->event == EVENT_DNS && (slice_ends(name, SLICE(".arpa")) || slice_starts(name, SLICE("_")));
}

static void add_line(struct announcer *announcer, const struct record *record)
{
scoped_buffer struct buffer line = { 0 };

describe_trouble(record, &line);
for (char *nul; (nul = memchr(line.storage, '\0', line.len));)
*nul = '?';
strings_add(&announcer->lines, buffer_text(&line));
}

void announce(struct announcer *announcer, const struct record *record)
{
scoped_buffer struct buffer key = { 0 };
struct record anonymous;

if (announcer->quiet || !record_is_trouble(record) || is_noise(record))
return;
anonymous = *record;
anonymous.present &= ~(UINT64_C(1) << FIELD_EXE);
describe_trouble(&anonymous, &key);
if (table_get(&announcer->said, buffer_slice(&key)))
return;
/* Limits are few, and say why a workload died, so they have room of their own. */
if (announcer->lines.count < (size_t)ANNOUNCEMENTS_MAX * (record->event == EVENT_LIMIT ? 2 : 1)) {
table_put(&announcer->said, buffer_slice(&key), announcer);
add_line(announcer, record);
} else {
announcer->overflowed = true;
}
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

void announce_reset(struct announcer *announcer)
{
table_free(&announcer->said, NULL);
strings_free(&announcer->lines);
announcer->shown = 0;
}
