#include "proxy/bodies/rebuff.h"

#include "lib/base/text.h"
#include "proxy/http/status.h"

static void word(const struct trouble *trouble, struct buffer *words)
{
	buffer_clear(words);
	buffer_add_text(words, "exeat: ");
	text_add_escaped(words, slice_of(trouble->detail));
	buffer_add_text(words, *trouble->remedy ? "; " : "");
	text_add_escaped(words, slice_of(trouble->remedy));
}

static void report_on_push(struct reading *reading, const struct access *access,
			   const struct trouble *cause)
{
	scoped_buffer struct buffer statuses = { 0 };
	scoped_buffer struct buffer words = { 0 };

	for (size_t i = 0; i < reading->deeds.count; i++) {
		const struct listed_deed *item = &reading->deeds.items[i];
		struct trouble trouble;

		if (item->deed.kind == DEED_PUSH_OPTION)
			continue;
		deeds_explain(item, *access, cause, &trouble);
		word(&trouble, &words);
		git_push_reject(item->deed.name, buffer_slice(&words), &statuses);
	}
	git_push_report(&reading->git, buffer_slice(&statuses), &reading->answer);
}

bool rebuff_prepare(struct reading *reading, const struct access *access,
		    const struct trouble *cause)
{
	scoped_buffer struct buffer words = { 0 };

	if (reading->git.wants_report) {
		report_on_push(reading, access, cause);
	} else if (reading->mcp.ids.count) {
		word(cause, &words);
		mcp_body_answer(&reading->mcp, buffer_slice(&words), &reading->answer);
	}
	reading_charge(reading, reading->answer.len);
	return reading->answer.len > 0;
}

struct message *rebuff_head(const struct reading *reading)
{
	struct message *response = message_new();

	response->status = REBUFF_STATUS;
	response->reason = status_reason(response->status);
	response->has_body = response->has_length = true;
	response->length = reading->answer.len;
	message_add(response, SLICE("Content-Type"),
		    reading->format == BODY_MCP ? SLICE("application/json")
						: SLICE("application/x-git-receive-pack-result"));
	message_add(response, SLICE("Cache-Control"), SLICE("no-store"));
	return response;
}

void rebuff_pour(struct reading *reading, struct flow *download)
{
	if (flow_has_room(download))
		buffer_move(&download->bytes, &reading->answer,
			    size_min(reading->answer.len, WINDOW));
	download->ended = reading->answer.len == 0;
}
