#include "broker/workspace/changes.h"

#include "broker/workspace/ephemeral.h"
#include "broker/workspace/layer_walk.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"

struct listing {
	const struct workspace_setup *setup;
	size_t counts[CHANGE_KINDS], total;
	const struct step *step; /* whose layer is being read */
};

static void note(void *context, enum change change, const char *relative, const struct stat *status)
{
	struct listing *listing = context;
	const struct workspace_setup *setup = listing->setup;
	scoped_free char *full = pathname_spell_out(listing->step->place, relative);
	scoped_free char *path = xformat("%s%s", full, S_ISDIR(status->st_mode) ? "/" : "");
	const char *rest = pathname_within(path, setup->view->workspace);
	struct record record;

	listing->counts[change]++;
	if (++listing->total <= CHANGES_PRINTED_MAX && !setup->quiet)
		report("would have %s %s", change_name(change),
		       rest && rest[0] && rest[1] ? rest + 1 : path);
	if (listing->total > CHANGES_LOGGED_MAX)
		return;
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "discard");
	record_text(&record, FIELD_TYPE, change_name(change));
	record_text(&record, FIELD_PATH, path);
	ledger_add(setup->ledger, &record);
}

void changes_report(const struct workspace_setup *setup)
{
	const struct view *view = setup->view;
	struct listing listing = { .setup = setup };
	struct layer_walk walk = { .entries_max = CHANGES_ENTRIES_MAX,
				   .visit = note,
				   .context = &listing };
	scoped_free char *summary = NULL;
	struct record record;

	for (listing.step = view->steps; listing.step < view->steps + view->count; listing.step++)
		if (listing.step->layer)
			ephemeral_walk(setup, listing.step, &walk);
	summary = xformat("%s%zu added, %zu changed, %zu deleted",
			  walk.incomplete ? "at least " : "", listing.counts[CHANGE_ADDED],
			  listing.counts[CHANGE_CHANGED], listing.counts[CHANGE_DELETED]);
	if (!setup->quiet && (listing.total || walk.incomplete))
		report("thrown away: %s%s", summary,
		       listing.total > CHANGES_PRINTED_MAX ? "; the log names more" : "");
	record_init(&record, EVENT_POLICY);
	record_text(&record, FIELD_ACTION, "discard");
	record_text(&record, FIELD_DETAIL, summary);
	ledger_add(setup->ledger, &record);
}
