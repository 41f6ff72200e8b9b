#include "gate/api/call.h"
#include "gate/api/head.h"
#include "helpers/common/report.h"

#include <string.h>

/* An API key is for one host, port and scheme. Among several there, the stand-in tells which. */
static const cJSON *find_entry(const struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;
	const struct list *headers = &exchange->request.headers;
	const cJSON *found = NULL;
	JSON_EACH (entry, connection->gate->apis.entries) {
		if (strcmp(json_text(entry, "name", ""), connection->target.host.text) != 0 ||
		    json_count(entry, "port") != connection->target.port ||
		    json_flag(entry, "tls") != (connection->client.tls != NULL))
			continue;
		if (!found)
			found = entry;
		for (size_t i = 1; i < headers->count; i += 2)
			if (strstr(headers->items[i], json_text(entry, "stand_in", "")))
				found = entry;
	}
	return found;
}

static struct apis *apis_of(const struct call *call)
{
	return &call->exchange->connection->gate->apis;
}

static bool refuse_for(struct call *call, const struct error *err)
{
	unsigned status = 400;
	if (err->code == EACCES)
		status = 401;
	else if (err->code == EPERM)
		status = 403;
	return call_refuse(call, status, "paddock_refused", err->text);
}

static void wake_waiting(const struct apis *apis)
{
	for (const struct call *call = apis->calls; call; call = call->next)
		if (call->waiting)
			task_wake(call->exchange->connection->task);
}

void apis_hold(struct apis *apis, bool held)
{
	apis->held = held;
	wake_waiting(apis);
}

static bool refuse_for_budget(struct call *call, enum admission admission)
{
	static const char *const ceilings[] = {[BUDGET_NO_TURNS] = "turns",
	                                       [BUDGET_NO_TOKENS] = "tokens",
	                                       [BUDGET_NO_USD] = "usd"};
	struct apis *apis = apis_of(call);
	if (!apis->spent) {
		struct message message = {GATE_SPENT, {!apis->budget.in_flight}};
		memcpy(message.text, ceilings[admission], strlen(ceilings[admission]));
		report_message(&message);
	}
	apis->spent = true;
	wake_waiting(apis);
	return call_refuse(call, 402, "paddock_budget", "the run's budget is spent");
}

static enum admission try_to_admit(struct call *call)
{
	struct apis *apis = apis_of(call);
	if (apis->spent)
		return BUDGET_NO_TURNS;
	if (apis->held)
		return BUDGET_WAIT;
	if (call->context.endpoint == ENDPOINT_UNMETERED)
		return BUDGET_ADMITTED;
	return budget_admit(&apis->budget, &call->reservation);
}

/* Waits until the call may be sent. False if it is refused, or its client goes away. */
static bool admit(struct call *call)
{
	for (;;) {
		enum admission admission = try_to_admit(call);
		call->admitted = admission == BUDGET_ADMITTED && call->context.endpoint;
		if (admission == BUDGET_ADMITTED)
			return true;
		if (admission != BUDGET_WAIT)
			return refuse_for_budget(call, admission);
		call->waiting = true;
		bool woken = exchange_idle(call->exchange);
		call->waiting = false;
		if (!woken)
			return false;
	}
}

static bool has_json_body(const struct call *call)
{
	const struct http_message *request = &call->exchange->request;
	const char *type = http_header(request, "content-type");
	if (strcmp(json_text(call->context.entry, "kind", ""), "header") == 0)
		return false;
	return call->context.endpoint ||
	       ((request->framing > 0 || request->framing == HTTP_CHUNKED) &&
	        (!type || !strcasestr(type, "multipart/")));
}

static bool check_and_admit(struct call *call)
{
	struct error err;
	struct http_message *request = &call->exchange->request;
	AUTO_OUTLINE struct outline outline = {0};
	if (!has_json_body(call))
		return admit(call);
	if (http_header(request, "content-encoding"))
		return call_refuse(call, 400, "paddock_refused",
		                   "a compressed request cannot be checked");
	int result = exchange_read_body(call->exchange, &err);
	if (result == -EPIPE)
		return false;
	if (result < 0)
		return call_refuse(call, result == -EFBIG ? 413 : 503, "paddock_too_large",
		                   err.text);
	if (outline_read(&request->body, &outline, &err) < 0) {
		error_prepend(&err, "the body is not plain JSON");
		return refuse_for(call, &err);
	}
	call_note(call, "model", json_text(outline.value, "model", ""));
	if (request_check(&call->context, &outline, request->body.length, &call->reservation,
	                  &err) < 0)
		return refuse_for(call, &err);
	if (!admit(call))
		return false;
	AUTO_JSON cJSON *changes =
		request_changes(&call->context, outline.value, &call->reservation);
	call->streams = json_flag(outline.value, "stream");
	call->hides_usage = json_get(changes, "stream_options") &&
	                    !json_flag(outline.value, "stream_options.include_usage");
	outline_change(&outline, &request->body, changes);
	request->framing = (int64_t)request->body.length;
	/* A server that took the body for a form would read something else. */
	http_set_header(request, "Content-Type", "application/json");
	return true;
}

static bool serve(struct call *call)
{
	struct error err;
	struct exchange *exchange = call->exchange;
	const cJSON *entry = call->context.entry;
	if (!entry)
		return call_refuse(call, 403, "paddock_refused",
		                   "this API is not on this port and scheme");
	if (head_route(entry, &exchange->request, exchange->path, &call->context.endpoint, &err) <
	            0 ||
	    head_swap_key(entry, &exchange->request, exchange->path, &err) < 0)
		return refuse_for(call, &err);
	if (!check_and_admit(call))
		return false;
	call->sent = exchange_connect(exchange);
	if (!call->sent || !exchange_send_request(exchange) || !exchange_read_response(exchange))
		return false;
	json_set_count(call->event, "status", exchange->response.status);
	return reply_pass(call);
}

/* A call that never left, or that the API turned down, costs nothing. */
static void settle(struct call *call)
{
	struct apis *apis = apis_of(call);
	struct budget *budget = &apis->budget;
	bool is_free = !call->sent || call->exchange->response.status / 100 == 4;
	struct usage charged = {0};
	if (call->admitted && !is_free)
		charged =
			call->usage.known ? call->usage : budget_reserved_usage(&call->reservation);
	if (call->admitted) {
		budget_settle(budget, &call->reservation, &charged);
		if (!call->sent)
			budget->turns--;
	}
	json_set_count(call->event, "input_tokens", usage_input(&charged));
	json_set_count(call->event, "output_tokens", charged.output);
	json_set(call->event, "usd",
	         cJSON_CreateNumber(usage_usd(&charged, call->reservation.price)));
	json_set_flag(call->event, "estimated", call->admitted && !is_free && !call->usage.known);
	bool is_turn = call->admitted && call->sent;
	if (is_turn || ++apis->other_calls <= GATE_MAX_OTHER_CALLS)
		report_json(GATE_CALL, is_turn, call->event);
	if (call->admitted && apis->spent && !budget->in_flight)
		report_message(&(struct message){GATE_SPENT, {true}});
}

bool apis_serve(struct exchange *exchange)
{
	struct apis *apis = &exchange->connection->gate->apis;
	AUTO_JSON cJSON *event = cJSON_CreateObject();
	struct call call = {.next = apis->calls,
	                    .exchange = exchange,
	                    .context = {.entry = find_entry(exchange),
	                                .budget = &apis->budget,
	                                .stored = &apis->stored,
	                                .approved_checks = &apis->approved_checks},
	                    .event = event};
	AUTO_FREE char *path = mem_strndup(exchange->path, strcspn(exchange->path, "?"));
	json_set_text(event, "host", exchange->connection->target.host.text);
	json_set_text(event, "method", exchange->request.method);
	call_note(&call, "path", path);
	json_set_count(event, "status", 0);
	apis->calls = &call;
	bool goes_on = serve(&call);
	struct call **link = &apis->calls;
	while (*link != &call)
		link = &(*link)->next;
	*link = call.next;
	settle(&call);
	wake_waiting(apis);
	return goes_on;
}

void apis_close(struct apis *apis)
{
	for (struct call *call = apis->calls; call; call = call->next)
		settle(call);
	if (apis->other_calls > GATE_MAX_OTHER_CALLS)
		report_message(&(struct message){
			GATE_UNREPORTED, {(int64_t)(apis->other_calls - GATE_MAX_OTHER_CALLS)}});
}
