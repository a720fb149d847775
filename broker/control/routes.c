#include "broker/control/routes.h"

#include <inttypes.h>

#include "broker/audit/bookends.h"
#include "broker/control/control.h"
#include "broker/control/execution.h"
#include "broker/jobs/reset.h"
#include "broker/limits/limits.h"
#include "broker/session.h"
#include "lib/base/alloc.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#define SECONDS_MAX 1e9

static void add_member(struct buffer *json, const char *name, const char *text)
{
	if (!text)
		return;
	buffer_format(json, ",\"%s\":", name);
	text_add_json(json, slice_of(text));
}

static void add_list(struct buffer *json, const struct strings *list)
{
	buffer_add_byte(json, '[');
	strings_each(item, list) {
		text_add_json(json, slice_of(*item));
		buffer_add_text(json, item[1] ? "," : "");
	}
	buffer_add_byte(json, ']');
}

static void reply_closing(struct request *request, struct buffer *json)
{
	buffer_add_byte(json, '}');
	request_reply(request, buffer_slice(json));
}

static void get_sandbox(struct request *request)
{
	const struct session *session = request->session;
	scoped_buffer struct buffer json = { 0 };

	buffer_format(&json, "{\"pid\":%d,\"uptime_ms\":%" PRIu64 ",\"questions\":%zu", getpid(),
		      loop_now() - session->began, session->questions.count);
	add_member(&json, "name", session_name(session));
	add_member(&json, "id", session->id);
	add_member(&json, "socket", control_path(session->control));
	add_member(&json, "log", session->log_path);
	add_member(&json, "workspace", session->view.workspace);
	buffer_add_text(&json, ",\"labels\":");
	json_add_pairs(&json, &session->settings->labels);
	buffer_add_text(&json, ",\"command\":");
	add_list(&json, &session->settings->command);
	reply_closing(request, &json);
}

static void begin_with_hash(const struct session *session, struct buffer *json)
{
	char hash[DIGEST_HEX_LEN + 1];

	bookends_hash_policy(live_policy(session), hash);
	buffer_format(json, "{\"policy_hash\":\"%s\"", hash);
}

static void get_policy(struct request *request)
{
	scoped_buffer struct buffer json = { 0 };
	scoped_buffer struct buffer yaml = { 0 };

	policy_print(live_policy(request->session), &yaml);
	begin_with_hash(request->session, &json);
	add_member(&json, "yaml", buffer_text(&yaml));
	reply_closing(request, &json);
}

static void reply_to_change(struct request *request, int result, const struct strings *warnings,
			    const struct error *err)
{
	scoped_buffer struct buffer json = { 0 };

	if (result < 0) {
		request_fail(request, 422, err->text);
		return;
	}
	begin_with_hash(request->session, &json);
	buffer_add_text(&json, ",\"warnings\":");
	add_list(&json, warnings);
	request_await_gate(request);
	reply_closing(request, &json);
}

static void change_rule(struct request *request, int (*change)(struct session *, const char *,
							       struct strings *, struct error *))
{
	scoped_strings struct strings warnings = { 0 };
	const char *rule;
	struct error err;

	if (request_unpack(request, "{s:s}", "rule", &rule))
		reply_to_change(request, change(request->session, rule, &warnings, &err), &warnings,
				&err);
}

static void post_allow(struct request *request)
{
	change_rule(request, live_allow);
}

static void post_deny(struct request *request)
{
	change_rule(request, live_deny);
}

static void post_reload(struct request *request)
{
	scoped_strings struct strings warnings = { 0 };
	struct error err;

	if (request_unpack(request, "{}"))
		reply_to_change(request, live_reload(request->session, &warnings, &err), &warnings,
				&err);
}

static void post_revoke(struct request *request)
{
	const char *secret;
	struct error err;

	if (request_unpack(request, "{s:s}", "secret", &secret))
		reply_to_change(request, live_revoke(request->session, secret, &err),
				&(struct strings){ 0 }, &err);
}

static void get_questions(struct request *request)
{
	scoped_buffer struct buffer json = { 0 };
	const struct question *question;
	uint64_t now = loop_now();

	buffer_add_text(&json, "{\"questions\":[");
	LIST_FOREACH(question, &request->session->questions.open, entry) {
		buffer_format(&json, "{\"id\":%" PRIu64 ",\"port\":%u,\"remaining_ms\":%" PRIu64,
			      question->number, question->port,
			      question->ends_at > now ? question->ends_at - now : 0);
		if (question->exe)
			buffer_format(&json, ",\"pid\":%" PRIu64, question->pid);
		add_member(&json, "exe", question->exe);
		add_member(&json, "host", question->host.text);
		add_member(&json, "rule", question->rule);
		buffer_add_text(&json, LIST_NEXT(question, entry) ? "}," : "}");
	}
	buffer_add_byte(&json, ']');
	reply_closing(request, &json);
}

static void post_answer(struct request *request)
{
	struct question *question;
	enum answer answer;
	const char *word;
	struct error err;
	json_int_t id;

	if (!request_unpack(request, "{s:I,s:s}", "id", &id, "answer", &word))
		return;
	question = questions_find(&request->session->questions, (uint64_t)id);
	if (!answer_parse(word, &answer))
		request_fail(request, 400, "the answer is one of once, run and no");
	else if (!question)
		request_fail(request, 404, "no such question is open; it may have timed out");
	else
		reply_to_change(request, question_answer(question, answer, "control", &err),
				&(struct strings){ 0 }, &err);
}

bool routes_read_seconds(struct request *request, const json_t *seconds, uint64_t *ms)
{
	double value = json_number_value(seconds);

	if (!seconds || json_is_null(seconds))
		return true;
	if (!json_is_number(seconds) || value < 0 || value > SECONDS_MAX) {
		request_fail(request, 400, "a timeout is a number of seconds, 0 or more");
		return false;
	}
	*ms = (uint64_t)(value * 1000);
	return true;
}

static void ignore_hang_up(void *request)
{
	(void)request;
}

static void tell_status(void *context)
{
	struct request *request = context;
	scoped_buffer struct buffer json = { 0 };

	buffer_format(&json, "{\"status\":%d", request->session->status);
	reply_closing(request, &json);
}

static void post_stop(struct request *request)
{
	uint64_t grace_ms = STOP_GRACE_DEFAULT_MS;
	json_t *timeout = NULL;

	if (!request_unpack(request, "{s?o}", "timeout", &timeout) ||
	    !routes_read_seconds(request, timeout, &grace_ms))
		return;
	request->route_state = request;
	request->on_hang_up = ignore_hang_up;
	request->on_run_end = tell_status;
	session_stop(request->session, grace_ms);
}

static void post_reset(struct request *request)
{
	struct session *session = request->session;
	struct error err;

	if (!request_unpack(request, "{}"))
		return;
	if (!session->sandbox.init || session->is_stopping || limits_out_of_time(session)) {
		request_fail(request, 409, "there is no workload to reset, or it is being ended");
	} else if (session->reset_obstacle) {
		error_set(&err, "%s cannot be reset: %s", session_name(session),
			  session->reset_obstacle);
		request_fail(request, 409, err.text);
	} else if (reset_sandbox(session, &err) < 0) {
		error_prefix(&err, "the reset failed, so the sandbox was stopped");
		session_fail(session, err.text);
		request_fail(request, 500, err.text);
	} else {
		request_reply(request, SLICE("{}"));
	}
}

static const struct route {
	const char *method, *path;
	void (*handle)(struct request *request);
} routes[] = {
	{ "GET", "/v1/sandbox", get_sandbox },
	{ "GET", "/v1/policy", get_policy },
	{ "GET", "/v1/questions", get_questions },
	{ "POST", "/v1/allow", post_allow },
	{ "POST", "/v1/deny", post_deny },
	{ "POST", "/v1/reload", post_reload },
	{ "POST", "/v1/revoke", post_revoke },
	{ "POST", "/v1/answer", post_answer },
	{ "POST", "/v1/exec", execution_start },
	{ "POST", "/v1/terminal", execution_give_terminal },
	{ "POST", "/v1/reset", post_reset },
	{ "POST", "/v1/stop", post_stop },
};

void routes_dispatch(struct request *request)
{
	const struct route *route = routes;
	struct error err;

	while (route < routes + ARRAY_SIZE(routes) &&
	       !slice_equal(request->head->target, slice_of(route->path)))
		route++;
	if (route == routes + ARRAY_SIZE(routes)) {
		request_fail(request, 404, "there is no such route; begin with GET /v1/sandbox");
	} else if (!slice_equal(request->head->method, slice_of(route->method))) {
		error_set(&err, "%s takes %s", route->path, route->method);
		request_fail(request, 405, err.text);
	} else {
		route->handle(request);
	}
}
