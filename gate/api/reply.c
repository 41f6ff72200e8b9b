/* Forwards an API's reply: as server-sent events, as one JSON body, or as plain bytes. */
#include "base/text.h"
#include "gate/api/call.h"
#include "gate/wire/sse.h"

#include <string.h>

#define PENDING "pending_safety_checks"

enum { MAX_STORED = 100000 };

struct reply {
	struct call *call;
	struct apis *apis;
	struct redact_stream scrubbing;
	struct sse sse;
	/* Bytes that have been read, but that the payload may not see yet. */
	struct buffer held;
	/* A computer_call has begun, and its safety checks may come with any later event. */
	bool holding;
};

static void free_reply(struct reply *reply)
{
	redact_stream_free(&reply->scrubbing);
	sse_free(&reply->sse);
	buffer_free(&reply->held);
}

static bool has_computer_call(const cJSON *value)
{
	bool found = strcmp(json_text(value, "type", ""), "computer_call") == 0;
	JSON_EACH (item, value)
		found = found || has_computer_call(item);
	return found;
}

static bool approve_call(struct reply *reply, const cJSON *item)
{
	static const char *const shown[] = {"action", "actions", NULL};
	struct table *approved = &reply->apis->approved_checks;
	AUTO_BUFFER struct buffer summary = {0};
	JSON_EACH (check, json_get(item, PENDING))
		if (!table_find(approved, json_text(check, "id", "")))
			buffer_format(&summary, "%s: %.600s; ",
			              json_text(check, "code", "safety check"),
			              json_text(check, "message", ""));
	if (!summary.length)
		return true;
	AUTO_JSON cJSON *actions = json_pick(item, shown);
	AUTO_FREE char *described = mem_check(cJSON_PrintUnformatted(actions));
	buffer_format(&summary, "the model wants %s", described);
	if (!exchange_ask(reply->call->exchange, QUESTION_SAFETY_CHECK, summary.data))
		return false;
	JSON_EACH (check, json_get(item, PENDING))
		if (*json_text(check, "id", ""))
			table_obtain(approved, json_text(check, "id", ""), 0);
	return true;
}

static bool approve_all(struct reply *reply, const cJSON *value)
{
	if (json_first(json_get(value, PENDING)) && !approve_call(reply, value))
		return false;
	JSON_EACH (item, value)
		if (item->child && !approve_all(reply, item))
			return false;
	return true;
}

static void store(struct table *stored, const cJSON *object, uint64_t tokens)
{
	if (json_text(object, "id", NULL) && stored->count < MAX_STORED)
		*(uint64_t *)table_obtain(stored, json_text(object, "id", ""), sizeof tokens) =
			tokens;
}

static void note_stored(struct reply *reply, const cJSON *response)
{
	const struct usage *usage = &reply->call->usage;
	if (reply->call->context.endpoint != ENDPOINT_RESPONSES || !usage->known)
		return;
	store(&reply->apis->stored, response, usage_input(usage) + usage->output);
	JSON_EACH (item, json_get(response, "output"))
		store(&reply->apis->stored, item, usage->output);
}

enum outcome { PASS, DROP, STOP };

/* Reads usage and safety checks. Text that is not JSON passes, unless it may hold a check. */
static enum outcome inspect(struct reply *reply, const struct buffer *text, bool streamed)
{
	struct error ignored;
	struct call *call = reply->call;
	AUTO_OUTLINE struct outline outline = {0};
	if (outline_read(text, &outline, &ignored) < 0) {
		call->usage.ended |= text_starts_with(
			buffer_text(text) + strspn(buffer_text(text), " "), "[DONE]");
		return memmem(buffer_text(text), text->length, PENDING, strlen(PENDING)) ? STOP
		                                                                         : PASS;
	}
	const cJSON *value = outline.value;
	usage_take(&call->usage, call->context.endpoint, value, streamed);
	note_stored(reply, streamed ? json_get(value, "response") : value);
	reply->holding = (reply->holding || has_computer_call(value)) && !call->usage.ended;
	if (!approve_all(reply, value))
		return STOP;
	bool is_only_usage = call->usage.known && !json_first(json_get(value, "choices"));
	return streamed && call->hides_usage && is_only_usage ? DROP : PASS;
}

static bool send_held(struct reply *reply, bool last)
{
	AUTO_BUFFER struct buffer clean = {0};
	redact_feed(&reply->scrubbing, reply->held.data, reply->held.length, last, &clean);
	buffer_consume(&reply->held, reply->held.length);
	return exchange_send_piece(reply->call->exchange, &clean, last);
}

static bool take_event(struct reply *reply)
{
	enum outcome outcome =
		reply->sse.data.length ? inspect(reply, &reply->sse.data, true) : PASS;
	if (outcome == PASS)
		buffer_add(&reply->held, reply->sse.text.data, reply->sse.text.length);
	return outcome != STOP;
}

/* A stream that breaks off must not look complete to the client. */
static bool pass_events(struct reply *reply)
{
	struct exchange *exchange = reply->call->exchange;
	struct buffer *body = &exchange->response.body;
	struct usage *usage = &reply->call->usage;
	for (;;) {
		for (size_t at = 0; at < body->length;) {
			at += sse_feed(&reply->sse, body->data + at, body->length - at);
			if (reply->sse.complete && !take_event(reply))
				return false;
		}
		buffer_consume(body, body->length);
		if (exchange->response.stage == HTTP_COMPLETE)
			break;
		if ((!reply->holding && !send_held(reply, false)) ||
		    exchange_claim(exchange, 2 * reply->sse.text.length + reply->held.length,
		                   &(struct error){0}) < 0 ||
		    !exchange_advance_response(exchange))
			return false;
	}
	sse_finish(&reply->sse);
	return take_event(reply) &&
	       (usage->ended || !reply->call->context.endpoint ||
	        exchange->response.status >= 300) &&
	       send_held(reply, true);
}

static bool pass_bytes(struct reply *reply)
{
	struct exchange *exchange = reply->call->exchange;
	struct http_message *response = &exchange->response;
	for (;;) {
		bool last = response->stage == HTTP_COMPLETE;
		buffer_add(&reply->held, response->body.data, response->body.length);
		buffer_consume(&response->body, response->body.length);
		if (!send_held(reply, last))
			return false;
		if (last)
			return true;
		if (!exchange_advance_response(exchange))
			return false;
	}
}

static bool read_whole_body(struct reply *reply)
{
	struct exchange *exchange = reply->call->exchange;
	struct http_message *response = &exchange->response;
	while (response->stage != HTTP_COMPLETE)
		if (exchange_claim(exchange, 3 * response->body.length, &(struct error){0}) < 0 ||
		    !exchange_advance_response(exchange))
			return false;
	return inspect(reply, &response->body, false) != STOP;
}

static void scrub_head(struct apis *apis, struct http_message *response)
{
	http_remove_header(response, "set-cookie");
	for (size_t i = 0; i < response->headers.count; i++) {
		AUTO_FREE char *text = response->headers.items[i];
		response->headers.items[i] = redact_text(&apis->scrubber, text);
	}
	AUTO_FREE char *reason = redact_text(&apis->scrubber, buffer_text(&response->start));
	buffer_consume(&response->start, response->start.length);
	buffer_add_text(&response->start, reason);
	/* Scrubbing may change the length. */
	if (!response->bodiless)
		response->reframed = true;
}

bool reply_pass(struct call *call)
{
	struct exchange *exchange = call->exchange;
	struct http_message *response = &exchange->response;
	struct apis *apis = &exchange->connection->gate->apis;
	AUTO(free_reply)
	struct reply reply = {.call = call,
	                      .apis = apis,
	                      .scrubbing = {.redactor = &apis->scrubber, .plain = true}};
	const char *coding = http_header(response, "content-encoding"),
		   *type = http_header(response, "content-type");
	if (coding && strcasecmp(coding, "identity") != 0)
		return call_refuse(call, 502, "paddock_unreadable",
		                   "the API compressed its reply unasked, so it cannot be checked");
	bool is_model = strcmp(json_text(call->context.entry, "kind", ""), "header") != 0;
	bool is_json = type && strcasestr(type, "json");
	bool streamed = false;
	if (is_model && call->streams)
		streamed = response->status < 300 && !is_json;
	else if (is_model)
		streamed = type && strcasestr(type, "text/event-stream");
	bool whole = is_model && !streamed && (call->context.endpoint || !type || is_json);
	scrub_head(apis, response);
	if (whole && !read_whole_body(&reply))
		return exchange_cut(exchange);
	exchange_begin_response(exchange);
	if (!(streamed ? pass_events(&reply) : pass_bytes(&reply)))
		return exchange_cut(exchange);
	return exchange_end_response(exchange);
}
