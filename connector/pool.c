/* The requests "freeze" and "take", for a pooled sandbox. */
#include "base/fd.h"
#include "connector/front.h"
#include "connector/requests.h"
#include "protocol/connection.h"
#include "protocol/control.h"

#include <stdatomic.h>

static atomic_bool has_told;

bool pool_is_untaken(const struct call *call)
{
	return call_connector(call)->is_pooled && !has_told;
}

int serve_freeze(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	(void)request, (void)done;
	return front_ask(call, &(struct message){CONTROL_FREEZE}, NULL, NULL, err);
}

/* The request does not pass through the front, which could otherwise choose what root opens. */
static int tell_claimer(const struct call *call, const cJSON *run, struct error *err)
{
	if (!call_connector(call)->is_pooled || atomic_exchange(&has_told, true))
		return error_set(err, EPERM, "the sandbox is in use, and no pool has it");
	AUTO_JSON cJSON *empty = cJSON_CreateObject();
	AUTO_CLOSE int file = json_to_fd(run ? run : empty);
	if (file >= 0 &&
	    message_send(CONNECTOR_CLAIMER, &(struct message){CONNECTION_TAKE}, file) == 0)
		return 0;
	return errno == EPIPE || errno == ECONNRESET
	               ? error_set(err, ESRCH, "the run has ended")
	               : error_system(err, "cannot pass the request on");
}

int serve_take(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	struct message message = {CONTROL_TAKE};
	AUTO_JSON cJSON *handle = NULL;
	TRY(tell_claimer(call, json_get(request, "run"), err));
	int connection = front_open(call, &message, &(int){-1}, 1, err);
	TRY(connection);
	for (;;) {
		TRY(front_receive(connection, &message, NULL, err));
		if (message.type != CONTROL_NOTICE)
			break;
		TRY(call_send_notice(call, message.text, err));
	}
	TRY(json_parse(message.text, &handle, err));
	json_set_text(done, "run_id", json_text(handle, "id", ""));
	json_set(done, "cdp_url", cJSON_DetachItemFromObjectCaseSensitive(handle, "cdp_url"));
	return 0;
}
