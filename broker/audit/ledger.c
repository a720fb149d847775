#include "broker/audit/ledger.h"

#include <inttypes.h>

#define UNFOLD_MS 1000

static void fail(struct ledger *ledger)
{
	error_prefix(&ledger->failure, "audit log %s", ledger->path);
	ledger->failed = true;
	loop_stop();
}

bool ledger_commit(struct ledger *ledger)
{
	task_cancel(&ledger->commit);
	if (!ledger->failed && audit_commit(&ledger->writer, &ledger->failure) < 0)
		fail(ledger);
	return !ledger->failed && !ledger->full;
}

static void on_commit(void *context)
{
	ledger_commit(context);
}

static void write_record(void *context, const struct record *record)
{
	struct ledger *ledger = context;
	size_t before = ledger->writer.pending.len;

	if (!ledger->failed && audit_add(&ledger->writer, record, &ledger->failure) < 0)
		fail(ledger);
	ledger->records++;
	ledger->bytes += ledger->writer.pending.len - before;
	task_wake(&ledger->commit);
}

void ledger_unfold(struct ledger *ledger)
{
	ledger->unfold_due = false;
	fold_flush(&ledger->folder, write_record, ledger);
}

static void on_unfold(void *context)
{
	ledger_unfold(context);
}

int ledger_open(struct ledger *ledger, int fd, const char *path, const char *sandbox,
		struct error *err)
{
	ledger->path = path;
	task_init(&ledger->commit, on_commit, ledger);
	task_init(&ledger->unfold, on_unfold, ledger);
	return audit_open(&ledger->writer, fd, sandbox, err);
}

static void stop_as_full(struct ledger *ledger)
{
	struct record record;

	error_set(&ledger->failure,
		  "this run's records passed %" PRIu64
		  " bytes, so the sandbox was stopped; raise limits.log",
		  ledger->bytes_max);
	record_init(&record, EVENT_LIMIT);
	record_text(&record, FIELD_LIMIT, "log");
	record_text(&record, FIELD_DETAIL, ledger->failure.text);
	write_record(ledger, &record);
	ledger->full = true;
	loop_stop();
}

void ledger_add(struct ledger *ledger, const struct record *record)
{
	if (ledger->bytes > ledger->bytes_max && !ledger->full && !ledger->failed)
		stop_as_full(ledger);
	if (ledger->observe)
		ledger->observe(ledger->observer, record);
	if (!fold(&ledger->folder, record)) {
		announce(&ledger->announcer, record);
		write_record(ledger, record);
	} else if (!ledger->unfold_due) {
		ledger->unfold_due = true;
		task_after(&ledger->unfold, UNFOLD_MS);
	}
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger->path)
		return;
	task_cancel(&ledger->commit);
	task_cancel(&ledger->unfold);
	audit_close(&ledger->writer);
	fold_free(&ledger->folder);
	announce_reset(&ledger->announcer);
}
