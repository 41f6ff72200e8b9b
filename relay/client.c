#include "relay/client.h"

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "base/thread.h"
#include "helpers/common/report.h"
#include "protocol/relay.h"
#include "relay/devtools.h"
#include "relay/envelope.h"
#include "relay/files.h"
#include "relay/storage.h"
#include "relay/supervisor.h"

#include <string.h>

enum {
	USE_EVERY_MS = 200,
	SETTLE_LOOK_MS = 2,
	LAST_FRAME_MS = 400,
	MAX_HELD_EVENTS = 1024,
	MAX_CONTEXT_REPLY_SIZE = 256,
	MAX_WAITING_REPLIES = 4
};
/* CDP's code for a command that has failed. */
enum { SERVER_ERROR = -32000 };

/* The id of the relay's own commands on a client's connection. Clients count up from 0 or 1. */
#define OWN_ID "-2147483647"

struct cdp_client {
	struct cdp_relay *relay;
	unsigned number;
	struct websocket *outside, *inside;
	/* The events of downloads whose files have not arrived yet. */
	cJSON *held;
	/* How many replies wait for their new context to get the login. */
	atomic_uint waiting_replies;
};

static atomic_uint last_number;

static int redirect_downloads(struct cdp_client *client, cJSON *params, struct error *err)
{
	return downloads_redirect(client->relay->downloads, client->number, params, err);
}

static int upload_chosen(struct cdp_client *client, cJSON *params, struct error *err)
{
	(void)client;
	return files_upload(json_get(params, "files"), err);
}

/* The browser takes the files when the drag enters and when it drops. */
static int upload_dropped(struct cdp_client *client, cJSON *params, struct error *err)
{
	return strcmp(json_text(params, "type", ""), "dragOver") == 0
	               ? 0
	               : upload_chosen(client, json_get(params, "data"), err);
}

static int save_login(struct cdp_client *client, cJSON *params, struct error *err)
{
	(void)params;
	(void)err;
	if (client->relay->keeper)
		keeper_save(client->relay->keeper);
	return 0;
}

/* A script that fails closes its page before the browser has drawn it. */
static int await_last_frame(struct cdp_client *client, cJSON *params, struct error *err)
{
	(void)params;
	(void)err;
	if (json_flag(client->relay->settings, "is_recorded"))
		clock_sleep_ms(LAST_FRAME_MS);
	return 0;
}

static int prepare_to_dispose(struct cdp_client *client, cJSON *params, struct error *err)
{
	TRY(await_last_frame(client, params, err));
	return save_login(client, params, err);
}

static int prepare_to_close(struct cdp_client *client, cJSON *params, struct error *err)
{
	TRY(prepare_to_dispose(client, params, err));
	if (client->relay->keeper)
		keeper_disconnect(client->relay->keeper);
	browser_forget(client->relay->browser);
	return 0;
}

/* The commands that the relay acts on before it passes them on. */
static const struct interception {
	const char *method;
	int (*prepare)(struct cdp_client *client, cJSON *params, struct error *err);
} interceptions[] = {
	{"Browser.setDownloadBehavior", redirect_downloads},
	{"Page.setDownloadBehavior", redirect_downloads},
	{"DOM.setFileInputFiles", upload_chosen},
	{"Input.dispatchDragEvent", upload_dropped},
	{"Target.closeTarget", await_last_frame},
	{"Target.disposeBrowserContext", prepare_to_dispose},
	{"Browser.close", prepare_to_close},
};

static int refuse(struct cdp_client *client, const cJSON *command, const struct error *err)
{
	static const char *const copied[] = {"id", "sessionId", NULL};
	AUTO_JSON cJSON *reply = json_pick(command, copied);
	AUTO_FREE char *text = mem_format("paddock: %s", err->text);
	json_set(json_obtain(reply, "error"), "code", cJSON_CreateNumber(SERVER_ERROR));
	json_set_text(json_obtain(reply, "error"), "message", text);
	return websocket_write_json(client->outside, reply);
}

/* A command that cannot be parsed passes as it is: its paths then mean nothing inside. */
static int pass_command(struct cdp_client *client, const struct buffer *message)
{
	struct error err;
	char method[ENVELOPE_MAX_METHOD_LENGTH + 1];
	envelope_read(buffer_text(message), message->length, method);
	for (size_t i = 0; i < COUNT_OF(interceptions); i++) {
		AUTO_JSON cJSON *command = strcmp(method, interceptions[i].method) == 0
		                                   ? devtools_parse(message)
		                                   : NULL;
		if (!command)
			continue;
		if (interceptions[i].prepare(client, json_get(command, "params"), &err) < 0)
			return refuse(client, command, &err);
		return websocket_write_json(client->inside, command);
	}
	return websocket_write(client->inside, message->data, message->length);
}

static void note_use(struct cdp_relay *relay)
{
	uint64_t now = clock_monotonic_ms();
	if (relay->keeper)
		keeper_note_use(relay->keeper);
	if (now - relay->last_use_ms < USE_EVERY_MS)
		return;
	relay->last_use_ms = now;
	report_message(&(struct message){RELAY_USED});
}

/* A client that is gone is noticed by the thread that reads from it. */
static void pass_settled_events(struct cdp_client *client)
{
	for (cJSON *event = json_first(client->held), *next; event; event = next) {
		next = event->next;
		if (!downloads_settle_event(client->relay->downloads, client->number, event))
			continue;
		AUTO_JSON cJSON *settled = cJSON_DetachItemViaPointer(client->held, event);
		websocket_write_json(client->outside, settled);
	}
}

struct waiting_reply {
	struct cdp_client *client;
	char *text;
};

static void *pass_once_logged_in(void *argument)
{
	AUTO_FREE struct waiting_reply *reply = argument;
	AUTO_FREE char *text = reply->text;
	keeper_follow_contexts(reply->client->relay->keeper);
	websocket_write(reply->client->outside, text, strlen(text));
	reply->client->waiting_replies--;
	return NULL;
}

/* The client hears of a new context only when that has the login. That takes a thread of its own,
 * since this one may have to release the keeper's page meanwhile. */
static bool hold_if_new_context(struct cdp_client *client, const struct buffer *message)
{
	if (message->length > MAX_CONTEXT_REPLY_SIZE ||
	    !strstr(buffer_text(message), "\"result\":{\"browserContextId\"") ||
	    client->waiting_replies == MAX_WAITING_REPLIES)
		return false;
	struct waiting_reply *reply = mem_alloc(sizeof *reply);
	*reply = (struct waiting_reply){client, mem_strdup(message->data)};
	client->waiting_replies++;
	if (thread_start(NULL, pass_once_logged_in, reply, &(struct error){0}) < 0)
		pass_once_logged_in(reply);
	return true;
}

/* A client that attaches to each new target holds it up until it answers, and it may be busy or
 * gone. So the relay detaches it from the keeper's page, which has the type "other" and no address
 * yet. The tab around that page cannot be told from one of the client's, and is only released. */
static bool release_if_keepers_page(struct cdp_client *client, const struct buffer *message)
{
	AUTO_JSON cJSON *event = devtools_parse(message);
	const char *type = json_text(event, "params.targetInfo.type", ""),
		   *attached = json_text(event, "params.sessionId", "");
	bool is_page = strcmp(type, "other") == 0;
	if (!storage_is_visiting() || *json_text(event, "params.targetInfo.url", "") ||
	    (!is_page && strcmp(type, "tab") != 0))
		return false;
	AUTO_JSON cJSON *command = cJSON_Parse("{\"id\":" OWN_ID "}");
	const char *session = is_page ? json_text(event, "sessionId", NULL) : attached;
	json_set_text(command, "method",
	              is_page ? "Target.detachFromTarget" : "Runtime.runIfWaitingForDebugger");
	if (is_page)
		json_set_text(json_obtain(command, "params"), "sessionId", attached);
	if (session)
		json_set_text(command, "sessionId", session);
	websocket_write_json(client->inside, command);
	return is_page;
}

/* Returns whether the message is taken care of. */
static bool serve_login(struct cdp_client *client, const char *method, const struct buffer *message)
{
	if (strcmp(method, "Target.attachedToTarget") == 0)
		return release_if_keepers_page(client, message);
	return !*method && (text_starts_with(buffer_text(message), "{\"id\":" OWN_ID ",") ||
	                    hold_if_new_context(client, message));
}

/* A client drops what this event says is being dragged, and so would upload the files that it
 * names. */
static int pass_drag_without_files(struct cdp_client *client, const struct buffer *message)
{
	AUTO_JSON cJSON *event = devtools_parse(message);
	if (!event)
		return -EPROTO;
	cJSON_DeleteItemFromObjectCaseSensitive(json_get(event, "params.data"), "files");
	websocket_write_json(client->outside, event);
	return 0;
}

static int pass_from_browser(struct cdp_client *client, const struct buffer *message)
{
	char method[ENVELOPE_MAX_METHOD_LENGTH + 1];
	if (!envelope_read(buffer_text(message), message->length, method))
		return -EPROTO;
	if (strcmp(method, "Input.dragIntercepted") == 0)
		return pass_drag_without_files(client, message);
	if (downloads_is_event(method)) {
		AUTO_JSON cJSON *event = devtools_parse(message);
		if (!downloads_clean_event(event) || json_length(client->held) == MAX_HELD_EVENTS)
			return -EPROTO;
		static const char *const passed[] = {"method", "params", "sessionId", NULL};
		cJSON_AddItemToArray(client->held, json_pick(event, passed));
		return 0;
	}
	if (!client->relay->keeper || !serve_login(client, method, message))
		websocket_write(client->outside, message->data, message->length);
	return 0;
}

static void explain_end(const char *sender, int result)
{
	if (result == -EMSGSIZE)
		supervisor_remark("a CDP connection was closed: %s sent more than the 256 MB that "
		                  "the relay holds at one time",
		                  sender);
	else if (result == -EPROTO)
		supervisor_remark("a CDP connection was closed: %s sent a malformed message",
		                  sender);
}

static int serve_browser_once(struct cdp_client *client)
{
	pass_settled_events(client);
	if (json_first(client->held) && !websocket_has_input(client->inside, SETTLE_LOOK_MS))
		return 0;
	TRY(websocket_read(client->inside));
	return pass_from_browser(client, &client->inside->message);
}

static void *serve_browser(void *argument)
{
	struct cdp_client *client = argument;
	int result = 0;
	while (result == 0)
		result = serve_browser_once(client);
	explain_end("the browser", result);
	websocket_shut_down(client->outside);
	return NULL;
}

void client_relay(struct cdp_relay *relay, struct websocket *outside, struct websocket *inside)
{
	struct error err;
	AUTO_JSON cJSON *held = cJSON_CreateArray();
	struct cdp_client client = {.relay = relay,
	                            .number = ++last_number,
	                            .outside = outside,
	                            .inside = inside,
	                            .held = held};
	pthread_t thread;
	int result = thread_start(&thread, serve_browser, &client, &err);
	if (result < 0) {
		supervisor_remark("%s", err.text);
		return;
	}
	while (result == 0 && (result = websocket_read(outside)) == 0) {
		note_use(relay);
		result = pass_command(&client, &outside->message);
	}
	explain_end("the client", result);
	/* The contexts that the client has made end with its connection. */
	prepare_to_dispose(&client, NULL, &err);
	websocket_shut_down(outside);
	websocket_shut_down(inside);
	pthread_join(thread, NULL);
	while (client.waiting_replies)
		clock_sleep_ms(SETTLE_LOOK_MS);
}
