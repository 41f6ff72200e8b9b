#include "gate/api/call.h"

#include <string.h>

void call_note(struct call *call, const char *field, const char *text)
{
	AUTO_FREE char *clean =
		redact_text(&call->exchange->connection->gate->ledger.redactor, text);
	clean[strnlen(clean, 256)] = '\0';
	json_set_text(call->event, field, clean);
}

bool call_refuse(struct call *call, unsigned status, const char *code, const char *why)
{
	call_note(call, "refused", why);
	json_set_count(call->event, "status", status);
	AUTO_JSON cJSON *body = cJSON_CreateObject();
	json_set_text(body, "type", "error");
	cJSON *error = json_set(body, "error", cJSON_CreateObject());
	AUTO_FREE char *message = mem_format("paddock refused this call: %s", why);
	json_set_text(error, "type", code);
	json_set_text(error, "code", code);
	json_set_text(error, "message", message);
	return exchange_answer_json(call->exchange, status, body);
}
