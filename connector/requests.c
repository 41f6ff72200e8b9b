#include "connector/requests.h"

#include "base/fd.h"
#include "base/units.h"
#include "connector/front.h"
#include "protocol/connection.h"
#include "protocol/control.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int tell(struct call *call, enum control_message type, struct error *err)
{
	struct message request = {type};
	snprintf(request.text, sizeof request.text, "%s", call_connector(call)->who);
	return front_ask(call, &request, NULL, NULL, err);
}

/* A stop has no reply, and a run that is ending by itself is no failure. Either way, "ended"
 * follows. */
static int serve_end(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)done;
	const char *type = json_text(request, "type", "");
	struct message message = {strcmp(type, "kill") == 0 ? CONTROL_KILL : CONTROL_STOP};
	snprintf(message.text, sizeof message.text, "%s", call_connector(call)->who);
	int result = strcmp(type, "close") == 0 ? tell(call, CONTROL_CLOSE, err)
	                                        : front_open(call, &message, &(int){-1}, 1, err);
	return result < 0 && result != -ESRCH ? result : 0;
}

static int serve_detach(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)request, (void)done;
	if (pool_is_untaken(call))
		return error_set(err, EPERM,
		                 "a pooled sandbox cannot be detached until it is taken");
	return message_post(CONNECTOR_CHANNEL, CONNECTION_DETACH, 0, "") < 0
	               ? error_set(err, ESRCH, "the run has ended")
	               : 0;
}

static int serve_status(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)request;
	static const char *const passed[] = {"approvals", "limits_hit", "api",
	                                     "memory",    "left_ms",    "paused"};
	AUTO_CLOSE int file = -1;
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *status = NULL;
	TRY(front_ask(call, &(struct message){CONTROL_STATUS}, NULL, &file, err));
	if (fd_read_all(file, 16 * MIB, &text) < 0)
		return error_system(err, "cannot read the run's status");
	TRY(json_parse(buffer_text(&text), &status, err));
	for (size_t i = 0; i < COUNT_OF(passed); i++)
		cJSON_AddItemToObject(done, passed[i],
		                      cJSON_DetachItemFromObjectCaseSensitive(status, passed[i]));
	return 0;
}

static int serve_answer(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)done;
	const char *question = json_text(request, "question", "");
	struct message answer = {CONTROL_ANSWER, {[CONTROL_FLAG] = json_flag(request, "approved")}};
	if (strchr(question, ' ') || !cJSON_IsBool(json_get(request, "approved")))
		return error_invalid(
			err, "give the id of a \"question\", and \"approved\" as true or false");
	snprintf(answer.text, sizeof answer.text, "%.80s %s", question, call_connector(call)->who);
	return front_ask(call, &answer, NULL, NULL, err);
}

static int serve_action(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)done;
	struct message action = {CONTROL_ACTION};
	const char *text = json_text(request, "text", "");
	if (!*text || strlen(text) >= sizeof action.text)
		return error_invalid(err, "give a \"text\" of up to %zu bytes",
		                     sizeof action.text - 1);
	snprintf(action.text, sizeof action.text, "%s", text);
	return front_ask(call, &action, NULL, NULL, err);
}

static int serve_network(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)done;
	static const char *const passed[] = {"allow", "deny", "off", NULL};
	AUTO_JSON cJSON *change = json_pick(request, passed);
	return front_ask(call, &(struct message){CONTROL_NETWORK}, change, NULL, err);
}

/* The front writes each event in one piece, but a read may still end within one. */
static int serve_events(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	AUTO_FREE char *chunk = mem_alloc_aligned(WIRE_MAX_SIZE);
	off_t offset = (off_t)json_count(request, "offset");
	for (;;) {
		ssize_t size = pread(call_connector(call)->events, chunk, WIRE_MAX_SIZE, offset);
		if (size < 0)
			return error_system(err, "cannot read the events");
		const char *end = memrchr(chunk, '\n', (size_t)size);
		size = end ? end + 1 - chunk : size == WIRE_MAX_SIZE ? size : 0;
		if (!size)
			break;
		TRY(call_send(call, wire_new_head("data"), chunk, (size_t)size, err));
		offset += size;
	}
	json_set_count(done, "offset", (uint64_t)offset);
	return 0;
}

call_server *requests_find(const char *type)
{
	static const struct {
		const char *type;
		call_server *serve;
	} requests[] = {
		{"exec", serve_exec},     {"put", serve_put},         {"get", serve_get},
		{"diff", serve_diff},     {"network", serve_network}, {"events", serve_events},
		{"status", serve_status}, {"answer", serve_answer},   {"detach", serve_detach},
		{"close", serve_end},     {"stop", serve_end},        {"kill", serve_end},
		{"action", serve_action}, {"freeze", serve_freeze},   {"take", serve_take},
	};
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		if (strcmp(type, requests[i].type) == 0)
			return requests[i].serve;
	return NULL;
}
