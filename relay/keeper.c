#include "relay/keeper.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "helpers/common/report.h"
#include "policy/login.h"
#include "protocol/relay.h"
#include "relay/devtools.h"
#include "relay/storage.h"
#include "relay/supervisor.h"
#include "relay/websocket.h"

#include <stdatomic.h>
#include <string.h>

enum { COOKIES_EVERY_MS = 1000, STORAGE_EVERY_ROUNDS = 10, MAX_VISITED_ORIGINS = 64 };

struct keeper {
	pthread_mutex_t lock;
	struct devtools devtools;
	cJSON *state;
	/* By browserContextId, or "" for the default: the state that the context was last seen to
	 * have. Its "origins" also lists those that have no items. */
	cJSON *contexts;
	/* The events of pages that have gone to a new origin, until the next saving. */
	cJSON *visits;
	bool has_thread;
	atomic_bool is_used;
};

static void take_event(void *owner, const cJSON *event)
{
	struct keeper *keeper = owner;
	storage_answer(&keeper->devtools, event);
	const char *address = json_text(event, "params.targetInfo.url", "");
	if (!text_starts_with(address, "http://") && !text_starts_with(address, "https://"))
		return;
	const char *host = strstr(address, "://") + strlen("://");
	AUTO_FREE char *origin =
		mem_strndup(address, (size_t)(host - address) + strcspn(host, "/"));
	const char *context = json_text(event, "params.targetInfo.browserContextId", "");
	if (!cJSON_GetObjectItemCaseSensitive(keeper->contexts, context))
		context = "";
	cJSON *origins = cJSON_GetObjectItemCaseSensitive(keeper->visits, context);
	if (!origins)
		origins = json_set(keeper->visits, context, cJSON_CreateObject());
	if (!strchr(origin, '@') && json_length(origins) < MAX_VISITED_ORIGINS)
		json_set_flag(origins, origin, true);
}

static void add_visited_origins(struct keeper *keeper, const char *context, cJSON *origins)
{
	AUTO_JSON cJSON *visited = cJSON_DetachItemFromObjectCaseSensitive(keeper->visits, context);
	JSON_EACH (entry, origins)
		cJSON_DeleteItemFromObjectCaseSensitive(visited, json_text(entry, "origin", ""));
	JSON_EACH (origin, json_length(origins) < LOGIN_MAX_ENTRIES ? visited : NULL) {
		cJSON *entry = cJSON_CreateObject();
		json_set_text(entry, "origin", origin->string);
		json_set(entry, "localStorage", cJSON_CreateArray());
		cJSON_AddItemToArray(origins, entry);
	}
}

static void load_context(struct keeper *keeper, const char *context)
{
	cJSON *seen = json_set(keeper->contexts, context, cJSON_Duplicate(keeper->state, true));
	size_t cookies =
		storage_write_cookies(&keeper->devtools, context, json_get(seen, "cookies"));
	size_t origins = storage_visit(&keeper->devtools, context, json_get(seen, "origins"), true);
	if (cookies || origins)
		supervisor_remark("the browser did not take %zu of the login's cookies and %zu of "
		                  "its origins",
		                  cookies, origins);
	/* A cookie that the browser did not take is thus not taken for one that was deleted. */
	cJSON *held = storage_read_cookies(&keeper->devtools, context);
	json_set(seen, "cookies", held ? held : cJSON_CreateArray());
}

static void follow_contexts(struct keeper *keeper)
{
	AUTO_JSON cJSON *result =
		devtools_call(&keeper->devtools, NULL, "Target.getBrowserContexts", NULL);
	AUTO_LIST struct list ids = json_strings(result, "browserContextIds");
	list_add(&ids, "");
	for (cJSON *known = json_first(keeper->contexts), *next; result && known; known = next) {
		next = known->next;
		if (!list_has(&ids, known->string))
			cJSON_Delete(cJSON_DetachItemViaPointer(keeper->contexts, known));
	}
	EACH (id, ids)
		if (result && !cJSON_GetObjectItemCaseSensitive(keeper->contexts, *id))
			load_context(keeper, *id);
}

static cJSON *without_empty_origins(const cJSON *seen)
{
	cJSON *state = cJSON_Duplicate(seen, true), *origins = json_get(state, "origins");
	for (cJSON *entry = json_first(origins), *next; entry; entry = next) {
		next = entry->next;
		if (!json_first(json_get(entry, "localStorage")) && !json_get(entry, "indexedDB"))
			cJSON_Delete(cJSON_DetachItemViaPointer(origins, entry));
	}
	return state;
}

static void save_context(struct keeper *keeper, cJSON *seen, bool with_storage)
{
	AUTO_JSON cJSON *before = without_empty_origins(seen);
	cJSON *cookies = storage_read_cookies(&keeper->devtools, seen->string);
	if (!cookies)
		return;
	json_set(seen, "cookies", cookies);
	add_visited_origins(keeper, seen->string, json_get(seen, "origins"));
	if (with_storage &&
	    storage_visit(&keeper->devtools, seen->string, json_get(seen, "origins"), false))
		supervisor_remark("the local storage of a site could not be read for the login");
	AUTO_JSON cJSON *after = without_empty_origins(seen);
	login_apply(keeper->state, before, after);
}

static void save(struct keeper *keeper, bool with_storage)
{
	HOLD(&keeper->lock);
	AUTO_FREE char *before = json_format(keeper->state, false);
	follow_contexts(keeper);
	JSON_EACH (seen, keeper->contexts)
		save_context(keeper, seen, with_storage);
	AUTO_FREE char *after = json_format(keeper->state, false);
	if (strcmp(before, after) != 0)
		report_in_pieces(RELAY_LOGIN, after);
	if (keeper->devtools.failure)
		supervisor_remark(
			"later changes to the login are not saved: the relay has lost its "
			"own connection to the browser: %s",
			strerror(keeper->devtools.failure));
	keeper->devtools.failure = 0;
}

static void *save_now_and_then(void *argument)
{
	struct keeper *keeper = argument;
	/* A page may set a cookie a moment after the command that has led to it. */
	for (unsigned rounds_left = 0, round = 1;; round++) {
		clock_sleep_ms(COOKIES_EVERY_MS);
		if (atomic_exchange(&keeper->is_used, false))
			rounds_left = STORAGE_EVERY_ROUNDS;
		if (rounds_left) {
			rounds_left--;
			save(keeper, round % STORAGE_EVERY_ROUNDS == 0);
		}
	}
	return NULL;
}

struct keeper *keeper_new(const cJSON *state)
{
	struct keeper *keeper = mem_alloc(sizeof *keeper);
	*keeper = (struct keeper){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.devtools = {.socket = WEBSOCKET_NONE, .on_event = take_event, .owner = keeper},
		.state = cJSON_Duplicate(state, true),
		.visits = cJSON_CreateObject()};
	return keeper;
}

int keeper_connect(struct keeper *keeper, const cJSON *version, struct error *err)
{
	HOLD(&keeper->lock);
	websocket_close(&keeper->devtools.socket);
	json_release(&keeper->contexts);
	keeper->contexts = cJSON_CreateObject();
	TRY(devtools_connect(version, &keeper->devtools.socket, err));
	devtools_send(&keeper->devtools, NULL, "Target.setDiscoverTargets",
	              cJSON_Parse("{\"discover\":true}"));
	follow_contexts(keeper);
	if (!json_first(keeper->contexts))
		return error_set(err, EIO, "the browser does not take the login");
	if (!keeper->has_thread)
		TRY(thread_start(NULL, save_now_and_then, keeper, err));
	keeper->has_thread = true;
	return 0;
}

void keeper_follow_contexts(struct keeper *keeper)
{
	HOLD(&keeper->lock);
	follow_contexts(keeper);
}

void keeper_save(struct keeper *keeper)
{
	save(keeper, true);
}

void keeper_disconnect(struct keeper *keeper)
{
	HOLD(&keeper->lock);
	websocket_close(&keeper->devtools.socket);
}

void keeper_note_use(struct keeper *keeper)
{
	keeper->is_used = true;
}
