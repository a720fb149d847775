#include "proxy/secrets/scrub.h"

#include "lib/base/alloc.h"
#include "proxy/http/inflate.h"
#include "proxy/secrets/envelope.h"
#include "proxy/secrets/holdback.h"

struct scrubber {
	struct keyring *keyring;
	uint64_t leases;
	struct inflater *inflater; /* NULL if the body is not compressed */
	struct buffer inflated;
	struct envelope envelope;
	size_t searched;       /* what was left in its envelopes last time */
	struct buffer pending; /* payload that is not yet known to be clean */
	struct flow output;
	struct task silence;
	bool was_silent;
	struct task *const *reader;
};

/* A signing key is never sent, so is never echoed, and a stored object must stay as it was. */
static bool must_decode(const struct keyring *keyring, uint64_t leases)
{
	for (size_t i = 0; i < keyring->count; i++)
		if (lease_is_among(leases, i) && !keyring->leases[i].policy->signs_aws)
			return true;
	return false;
}

static void keep_readable_codings(struct message *request, struct header *header)
{
	scoped_buffer struct buffer kept = { 0 };
	/* A part of a compressed body cannot be decoded. */
	struct slice list = message_find(request, SLICE("range")) ? SLICE("") : header->value;

	while (list.len) {
		struct slice item, parameters, coding;

		slice_cut(&list, ',', &item);
		parameters = item = slice_trim(item);
		slice_cut(&parameters, ';', &coding);
		if (inflater_reads(slice_trim(coding)))
			buffer_format(&kept, "%s%.*s", kept.len ? ", " : "", SLICE_ARGS(item));
	}
	header->value = kept.len ? message_keep(request, buffer_slice(&kept)) : SLICE("identity");
}

void scrub_prepare_request(const struct keyring *keyring, uint64_t leases, struct message *request)
{
	if (!leases)
		return;
	message_remove(request, SLICE("sec-websocket-extensions"));
	for (struct header *header = request->headers;
	     header && header < request->headers + request->header_count; header++) {
		if (slice_equal_nocase(header->name, SLICE("accept-encoding")) &&
		    must_decode(keyring, leases))
			keep_readable_codings(request, header);
		else if (slice_equal_nocase(header->name, SLICE("grpc-accept-encoding")) ||
			 slice_equal_nocase(header->name, SLICE("connect-accept-encoding")))
			header->value = SLICE("identity");
	}
}

static bool mask(const struct keyring *keyring, uint64_t leases, struct buffer *text)
{
	bool found = false;

	for (size_t i = 0; text->len && i < keyring->count; i++)
		for (size_t age = 0; lease_is_among(leases, i) && age < VALUES_REMEMBERED; age++)
			if (keyring->leases[i].past[age])
				found |= spellings_mask(keyring->leases[i].past[age],
							text->storage + text->start, text->len);
	return found;
}

static void scrub_text(const struct keyring *keyring, uint64_t leases, struct message *head,
		       struct slice *text, struct buffer *scratch)
{
	buffer_clear(scratch);
	buffer_add(scratch, *text);
	if (!mask(keyring, leases, scratch))
		return;
	head->sensitive = true;
	*text = message_keep(head, buffer_slice(scratch));
}

void scrub_head(const struct keyring *keyring, uint64_t leases, struct message *head)
{
	scoped_buffer struct buffer scratch = { 0 };

	scrub_text(keyring, leases, head, &head->reason, &scratch);
	for (size_t i = 0; i < head->header_count; i++) {
		scrub_text(keyring, leases, head, &head->headers[i].name, &scratch);
		scrub_text(keyring, leases, head, &head->headers[i].value, &scratch);
	}
}

static enum envelope_kind envelope_of(const struct message *response)
{
	const struct header *type = message_find(response, SLICE("content-type"));

	if (response->websocket)
		return ENVELOPE_WEBSOCKET;
	if (type && !slice_starts(type->value, SLICE("application/grpc-web-text")) &&
	    (slice_starts(type->value, SLICE("application/grpc")) ||
	     slice_starts(type->value, SLICE("application/connect+"))))
		return ENVELOPE_GRPC;
	return ENVELOPE_NONE;
}

/* Empty for none. Several, which nothing here can read, come back as "several". */
static struct slice coding_of(const struct message *response)
{
	struct slice coding = SLICE("");

	for (const struct header *header = response->headers;
	     header && header < response->headers + response->header_count; header++)
		if (slice_equal_nocase(header->name, SLICE("content-encoding")) &&
		    header->value.len && !slice_equal_nocase(header->value, SLICE("identity")))
			coding = coding.len ? SLICE("several") : header->value;
	return coding;
}

static void describe_decoded(struct message *response)
{
	const struct slice outdated[] = { SLICE("content-encoding"), SLICE("content-md5"),
					  SLICE("digest"), SLICE("content-digest"),
					  SLICE("repr-digest") };

	for (size_t i = 0; i < ARRAY_SIZE(outdated); i++)
		message_remove(response, outdated[i]);
	response->has_length = false;
}

static void on_silence(void *context)
{
	struct scrubber *scrubber = context;

	scrubber->was_silent = true;
	task_wake(*scrubber->reader);
}

struct scrubber *scrubber_new(struct keyring *keyring, uint64_t leases, struct message *response,
			      struct task *const *reader, struct trouble *trouble)
{
	struct slice coding = response->has_body && must_decode(keyring, leases)
				      ? coding_of(response)
				      : SLICE("");
	struct scrubber *scrubber;

	if (coding.len && !inflater_reads(coding)) {
		trouble_fail(
			trouble, "bad-response",
			"the origin's response has an encoding that was not offered (%.*s), so it "
			"cannot be checked for the secret",
			SLICE_ARGS(slice_head(coding, 32)));
		return NULL;
	}
	scrubber = xalloc(sizeof(*scrubber));
	scrubber->keyring = keyring;
	scrubber->leases = leases;
	scrubber->reader = reader;
	task_init(&scrubber->silence, on_silence, scrubber);
	scrubber->envelope.kind = envelope_of(response);
	if (coding.len) {
		scrubber->inflater = inflater_new();
		describe_decoded(response);
	}
	return scrubber;
}

static void release(struct scrubber *scrubber, bool everything, bool origin_is_silent)
{
	struct buffer *pending = &scrubber->pending;
	size_t held;

	mask(scrubber->keyring, scrubber->leases, pending);
	held = everything ? 0
			  : holdback(scrubber->keyring, scrubber->leases, buffer_slice(pending),
				     origin_is_silent);
	envelope_close(&scrubber->envelope, pending, pending->len - held, &scrubber->output.bytes);
	if (held && !origin_is_silent)
		task_after(&scrubber->silence, SILENCE_MS);
	else
		task_cancel(&scrubber->silence);
}

static void take_payload(struct scrubber *scrubber, struct buffer *plain)
{
	/* What passes for framing may be a stored object, whose type the workload chose. */
	if (scrubber->envelope.kind != ENVELOPE_NONE && plain->len != scrubber->searched)
		mask(scrubber->keyring, scrubber->leases, plain);
	release(scrubber, envelope_open(&scrubber->envelope, plain, &scrubber->pending), false);
	scrubber->searched = plain->len;
}

static void finish(struct scrubber *scrubber, struct flow *from, struct buffer *leftover)
{
	release(scrubber, true, false);
	/* The start of a frame's header, which the client will find as broken as we do. */
	buffer_move(&scrubber->output.bytes, leftover, leftover->len);
	scrubber->output.trailers = take_pointer(&from->trailers);
	if (scrubber->output.trailers)
		scrub_head(scrubber->keyring, scrubber->leases, scrubber->output.trailers);
	scrubber->output.ended = true;
}

bool scrubber_run(struct scrubber *scrubber, struct flow *from, struct trouble *trouble)
{
	struct buffer *plain = scrubber->inflater ? &scrubber->inflated : &from->bytes;
	const char *fault = NULL;

	while (!fault && !scrubber->output.ended && flow_has_room(&scrubber->output)) {
		size_t arrived = from->bytes.len, unread;

		if (scrubber->inflater && plain->len < WINDOW)
			fault = inflater_run(scrubber->inflater, &from->bytes, plain);
		unread = plain->len;
		scrubber->was_silent &= unread == 0;
		if (unread)
			take_payload(scrubber, plain);
		from->total += arrived - from->bytes.len;
		if (scrubber->envelope.headers.len > WINDOW)
			fault = "it has too many empty frames";
		if (scrubber->envelope.is_compressed)
			fault = "it has a compressed message, which cannot be checked for the "
				"secret; turn off the client's message compression";
		if (fault || plain->len != unread || from->bytes.len != arrived)
			continue;
		if (scrubber->was_silent && !from->ended)
			release(scrubber, false, true);
		scrubber->was_silent = false;
		if (!from->ended)
			break;
		if (scrubber->inflater && !inflater_is_complete(scrubber->inflater))
			fault = "its compressed body is cut short";
		else
			finish(scrubber, from, plain);
	}
	if (fault)
		trouble_fail(trouble, "bad-response", "the origin's response was refused: %s",
			     fault);
	return !fault;
}

struct flow *scrubber_output(struct scrubber *scrubber)
{
	return &scrubber->output;
}

void scrubber_free(struct scrubber *scrubber)
{
	if (!scrubber)
		return;
	task_cancel(&scrubber->silence);
	inflater_free(scrubber->inflater);
	buffer_free(&scrubber->inflated);
	buffer_free(&scrubber->envelope.headers);
	buffer_free(&scrubber->pending);
	flow_free(&scrubber->output);
	free(scrubber);
}
