#include "proxy/net/dial.h"

#include "lib/base/alloc.h"
#include "lib/base/cursor.h"
#include "proxy/ceilings.h"
#include "proxy/journal.h"
#include "proxy/net/race.h"
#include "proxy/tls/tls.h"

struct dial {
	struct gate *gate;
	struct destination to;
	const struct rule *rule;
	enum dial_purpose purpose;
	enum dial_result (*step)(struct dial *dial, struct trouble *trouble);
	struct task *owner, deadline;
	bool late;
	struct call call;
	struct race race;
	struct passage *passage;
};

void passage_close(struct passage *passage, bool reset)
{
	struct record record;

	if (!passage)
		return;
	journal_begin(&record, EVENT_CLOSE, &passage->to);
	record_number(&record, FIELD_ID, passage->id);
	record_number(&record, FIELD_BYTES_OUT, passage->stream->bytes_written);
	record_number(&record, FIELD_BYTES_IN, passage->stream->bytes_read);
	record_number(&record, FIELD_DURATION_MS, loop_now() - passage->opened);
	uplink_record(&record);
	stream_free(passage->stream, reset);
	free(passage);
}

static enum dial_result await_handshake(struct dial *dial, struct trouble *trouble)
{
	struct stream *stream = dial->passage->stream;
	const char *fault;

	if (stream_handshake(stream))
		return DIAL_DONE;
	if (!stream->error)
		return DIAL_PENDING;
	fault = tls_certificate_fault(stream->tls);
	if (fault) {
		trouble_fail(trouble, "bad-certificate", "the origin's certificate was refused: %s",
			     fault);
		trouble_remedy(trouble,
			       "if a private CA signed it, name that CA in network.upstream.ca");
	} else {
		trouble_fail(trouble, "tls-failed", "TLS with the origin failed: %s",
			     stream_failure(stream));
	}
	return DIAL_FAILED;
}

static enum dial_result await_record(struct dial *dial, struct trouble *trouble)
{
	if (dial->call.state == CALL_PENDING)
		return DIAL_PENDING;
	if (dial->purpose == DIAL_RELAY || dial->purpose == DIAL_HTTP)
		return DIAL_DONE;
	stream_begin_tls(dial->passage->stream, tls_connect_to(dial->gate->tls, &dial->to.host));
	dial->step = await_handshake;
	return await_handshake(dial, trouble);
}

static void begin_record(const struct dial *dial, struct record *record)
{
	journal_begin(record, EVENT_CONNECT, &dial->to);
	record_text(record, FIELD_MODE, dial->purpose == DIAL_RELAY ? "relay" : "inspect");
	if (dial->passage)
		record_number(record, FIELD_ID, dial->passage->id);
}

static enum dial_result await_connection(struct dial *dial, struct trouble *trouble)
{
	struct runner *winner = dial->race.winner;
	char address[ADDRESS_TEXT_MAX];
	struct record record;

	if (race_is_lost(&dial->race)) {
		trouble_fail(trouble, "connect-failed", "cannot connect: %s",
			     strerror(dial->race.error));
		return DIAL_FAILED;
	}
	if (!winner)
		return DIAL_PENDING;
	dial->passage = xalloc(sizeof(*dial->passage));
	*dial->passage = (struct passage){ stream_new(take_fd(&winner->fd), dial->owner), dial->to,
					   ++dial->gate->last_id, loop_now() };
	race_end(&dial->race);
	begin_record(dial, &record);
	journal_allow(&record, dial->rule);
	record_text(&record, FIELD_ADDRESS, address_format(&winner->address, address));
	uplink_record(&record);
	call_start(&dial->call, GATE_SYNC, SLICE(""), dial->owner);
	dial->step = await_record;
	return DIAL_PENDING;
}

/* The address is judged as well as the name: a zone's owner can point a name anywhere. */
static enum dial_result await_addresses(struct dial *dial, struct trouble *trouble)
{
	struct access access = gate_access(dial->gate, &dial->to);
	struct slice answer = buffer_slice(&dial->call.answer), bytes;
	struct address address;
	uint64_t own;

	if (dial->call.state == CALL_PENDING)
		return DIAL_PENDING;
	if (dial->call.state == CALL_FAILED) {
		trouble_fail(trouble, "resolve-failed", "cannot resolve it: %.*s",
			     SLICE_ARGS(answer));
		return DIAL_FAILED;
	}
	trouble_fail(trouble, "resolve-failed", "cannot resolve it: it has no address");
	while (cursor_take(&answer, sizeof(address.bytes), &bytes) &&
	       cursor_number(&answer, 1, &own)) {
		struct verdict verdict;

		memcpy(address.bytes, bytes.at, bytes.len);
		verdict = judge_address(dial->gate->policy, &access, &address, own);
		if (verdict.refusal)
			trouble_from_verdict(trouble, &verdict, &access, &address);
		else
			race_enter(&dial->race, &address);
	}
	if (dial->race.count == 0)
		return DIAL_FAILED;
	race_start(&dial->race, dial->to.port, dial->owner);
	dial->step = await_connection;
	return DIAL_PENDING;
}

static void on_deadline(void *context)
{
	struct dial *dial = context;

	dial->late = true;
	task_wake(dial->owner);
}

struct dial *dial_start(struct gate *gate, const struct destination *to, const struct rule *rule,
			enum dial_purpose purpose, struct task *owner)
{
	struct dial *dial = xalloc(sizeof(*dial));

	dial->gate = gate;
	dial->to = *to;
	dial->rule = rule;
	dial->purpose = purpose;
	dial->owner = owner;
	dial->step = await_addresses;
	task_init(&dial->deadline, on_deadline, dial);
	task_after(&dial->deadline, DIAL_TIMEOUT_MS);
	call_start(&dial->call, GATE_RESOLVE, slice_of(to->host.text), owner);
	return dial;
}

enum dial_result dial_advance(struct dial *dial, struct passage **passage, struct trouble *trouble)
{
	enum dial_result result = dial->step(dial, trouble);
	struct record record;

	if (result == DIAL_PENDING && dial->late) {
		trouble_fail(trouble, "timeout", "%s gave no answer within %d seconds",
			     dial->step == await_addresses ? "the resolver" : "the origin",
			     DIAL_TIMEOUT_MS / 1000);
		result = DIAL_FAILED;
	}
	if (result == DIAL_DONE)
		*passage = take_pointer(&dial->passage);
	if (result != DIAL_FAILED)
		return result;
	begin_record(dial, &record);
	if (!trouble->denied)
		journal_allow(&record, dial->rule);
	trouble_describe(trouble, &record);
	uplink_record(&record);
	return result;
}

void dial_free(struct dial *dial)
{
	if (!dial)
		return;
	task_cancel(&dial->deadline);
	call_end(&dial->call);
	race_end(&dial->race);
	passage_close(dial->passage, false);
	free(dial);
}
