#include "gate/http/guard.h"

#include "base/text.h"
#include "gate/api/head.h"
#include "gate/http/summary.h"
#include "policy/rules/requests.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

static bool is_form(const struct http_message *request)
{
	const char *type = http_header(request, "content-type");
	return request->stage != HTTP_COMPLETE && type && strcasestr(type, "x-www-form-urlencoded");
}

static bool read_body(struct exchange *exchange)
{
	struct error err;
	int result = exchange_read_body(exchange, &err);
	if (result < 0 && result != -EPIPE)
		return exchange_refuse_with(exchange, DENIAL_LIMIT, "%s", err.text);
	return result == 0;
}

/* Many frameworks take the method from a field called _method. */
static enum request_action judge_overrides(const struct list *rules, const char *target,
                                           const char *form, size_t size)
{
	enum request_action action = REQUEST_ALLOW;
	AUTO_LIST struct list methods = requests_form_values(form, size, "_method");
	for (size_t i = 0; i < methods.count; i++) {
		for (char *at = methods.items[i]; *at; at++)
			*at = (char)toupper((unsigned char)*at);
		enum request_action other = requests_judge(rules, methods.items[i], target);
		action = other > action ? other : action;
	}
	return methods.count > 1 ? REQUEST_DENY : action;
}

struct judgement {
	enum request_action action;
	/* A header or field that made it stricter than the method and path alone, or NULL. */
	const char *override;
};

static struct judgement judge(const struct exchange *exchange, const struct list *rules)
{
	const struct http_message *request = &exchange->request;
	const char *target = exchange->path, *query = target + strcspn(target, "?");
	if (*query == '?')
		query++;
	bool only_upgrades = request->upgrades && strcmp(request->method, "GET") == 0;
	const char *header = http_overrides_request(request);
	const struct judgement all[] = {
		{only_upgrades ? REQUEST_ALLOW : requests_judge(rules, request->method, target)},
		{request->upgrades ? requests_judge(rules, REQUESTS_WEBSOCKET, target)
	                           : REQUEST_ALLOW},
		{header ? REQUEST_DENY : REQUEST_ALLOW, .override = header},
		{judge_overrides(rules, target, query, strlen(query)), .override = "_method"},
		{judge_overrides(rules, target, buffer_text(&request->body), request->body.length),
	         .override = "_method"},
	};
	struct judgement strictest = {REQUEST_ALLOW};
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].action > strictest.action)
			strictest = all[i];
	return strictest;
}

static const char *method_of(const struct http_message *request)
{
	return request->upgrades ? REQUESTS_WEBSOCKET : request->method;
}

/* The query is left out: the rules ignore it, and it often holds secrets. */
static bool refuse(struct exchange *exchange, enum denial_reason denial, const char *override)
{
	return exchange_refuse_with(exchange, denial, "%s %.*s%s%s", method_of(&exchange->request),
	                            (int)strcspn(exchange->path, "?"), exchange->path,
	                            override ? " with " : "", override ? override : "");
}

bool guard_request(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	AUTO_LIST struct list rules = {0};
	if (!ruleset_requests(&connection->gate->rules, &connection->target.host, &rules))
		return true;
	if (is_form(&exchange->request) && !read_body(exchange))
		return false;
	struct judgement judgement = judge(exchange, &rules);
	if (judgement.action == REQUEST_ALLOW)
		return true;
	if (judgement.action == REQUEST_DENY)
		return refuse(exchange, DENIAL_REQUEST, judgement.override);
	if (!read_body(exchange))
		return false;
	AUTO_FREE char *summary = summary_of_request(exchange, method_of(&exchange->request));
	return exchange_ask(exchange, QUESTION_REQUEST, summary) ||
	       refuse(exchange, DENIAL_UNAPPROVED, judgement.override);
}

bool guard_serve_question(struct exchange *exchange)
{
	struct http_message *request = &exchange->request;
	if (!head_is_from_page(request) && strcmp(request->method, "GET") == 0) {
		AUTO_JSON cJSON *state = cJSON_CreateObject();
		json_set_flag(state, "taken_over", exchange->connection->gate->apis.held);
		json_set_flag(state, "asking", exchange->connection->gate->questions.open);
		return exchange_answer_json(exchange, 200, state);
	}
	if (head_is_from_page(request) || strcmp(request->method, "POST") != 0)
		return exchange_answer(exchange, 403,
		                       "POST the question as text, or as JSON with \"question\"; a "
		                       "page may not ask");
	if (!read_body(exchange))
		return false;
	AUTO_FREE char *text = text_repair(buffer_text(&request->body),
	                                   MIN(request->body.length, SUMMARY_BODY_SAMPLE));
	AUTO_JSON cJSON *fields = NULL;
	json_parse(text, &fields, &(struct error){0});
	if (!*text)
		return exchange_answer(exchange, 400, "the question is empty");
	bool approved = exchange_ask(
		exchange, json_flag(fields, "hand_over") ? QUESTION_HAND_OVER : QUESTION_OWN_WORDS,
		json_text(fields, "question", text));
	AUTO_JSON cJSON *answer = cJSON_CreateObject();
	json_set_flag(answer, "approved", approved);
	return exchange_answer_json(exchange, approved ? 200 : 403, answer);
}
