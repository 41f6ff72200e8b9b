#include "relay/downloads.h"

#include "base/buffer.h"
#include "base/table.h"
#include "base/text.h"
#include "base/thread.h"
#include "protocol/relay.h"
#include "relay/devtools.h"
#include "relay/files.h"
#include "relay/supervisor.h"
#include "relay/websocket.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#define GUID_CHARACTERS "0123456789abcdefABCDEF-"

enum { GUID_LENGTH = 36, MAX_NAME_LENGTH = 200, MAX_DOWNLOADS = 10000, MAX_FOLDERS = 10000 };

/* A folder that a client has named. Its place in the list is the number of its RELAY_INCOMING. */
struct folder {
	char *path;
	unsigned client;
	/* The client wants each file under its GUID, and not under the name that the page suggests.
	 */
	bool wants_guids;
};

struct download {
	char *name;
	bool is_settled;
	/* Where it has arrived, and for which client; or NULL. */
	char *path;
	unsigned client;
	/* It was meant for a client's folder. */
	bool was_wanted;
};

struct downloads {
	pthread_mutex_t lock;
	struct {
		struct folder *items;
		size_t count;
	} folders;
	/* By GUID. */
	struct table all;
	/* For a moment there are two, as a browser that has crashed is started again. */
	atomic_uint watcher_count;
	/* Held during a delivery. It guards `bytes_left`. */
	pthread_mutex_t delivering;
	uint64_t bytes_left;
};

struct watcher {
	struct downloads *downloads;
	struct devtools devtools;
};

struct downloads *downloads_new(uint64_t max_bytes)
{
	struct downloads *downloads = mem_alloc(sizeof *downloads);
	*downloads = (struct downloads){.lock = PTHREAD_MUTEX_INITIALIZER,
	                                .delivering = PTHREAD_MUTEX_INITIALIZER,
	                                .bytes_left = max_bytes};
	return downloads;
}

void downloads_limit(struct downloads *downloads, uint64_t max_bytes)
{
	HOLD(&downloads->delivering);
	downloads->bytes_left = max_bytes;
}

int downloads_redirect(struct downloads *downloads, unsigned client, cJSON *params,
                       struct error *err)
{
	const char *behavior = json_text(params, "behavior", ""),
		   *path = json_text(params, "downloadPath", "");
	if (!text_starts_with(behavior, "allow") || !*path)
		return 0;
	HOLD(&downloads->lock);
	size_t number = downloads->folders.count;
	if (number == MAX_FOLDERS || strlen(path) + MAX_NAME_LENGTH >= PATH_MAX)
		return error_invalid(err,
		                     "downloadPath is too long, or has been set more than %d times",
		                     MAX_FOLDERS);
	downloads->folders.items = mem_resize(downloads->folders.items, ++downloads->folders.count,
	                                      sizeof(struct folder));
	downloads->folders.items[number] =
		(struct folder){.path = mem_strdup(path),
	                        .client = client,
	                        .wants_guids = strcmp(behavior, "allowAndName") == 0};
	AUTO_FREE char *incoming = mem_format(RELAY_INCOMING "%zu", number);
	json_set_text(params, "downloadPath", incoming);
	/* Under their own names, two downloads could overwrite each other. */
	json_set_text(params, "behavior", "allowAndName");
	return 0;
}

bool downloads_is_event(const char *method)
{
	return text_ends_with(method, ".downloadWillBegin") ||
	       text_ends_with(method, ".downloadProgress");
}

/* One plain name, neither hidden nor one that Paddock gives a meaning. A long one keeps its end. */
static char *clean_name(const char *suggested)
{
	size_t length = strlen(suggested);
	const char *start = suggested + (length > MAX_NAME_LENGTH ? length - MAX_NAME_LENGTH : 0);
	struct buffer name = {0};
	for (const char *at = start + strspn(start, ". "); *at;) {
		uint32_t code_point = 0;
		size_t size = text_character(at, strlen(at), &code_point);
		bool is_plain = size && !text_is_control(code_point) && *at != '/' && *at != '\\';
		buffer_add(&name, is_plain ? at : "_", is_plain ? size : 1);
		at += size ? size : 1;
	}
	AUTO_FREE char *plain = buffer_take(&name);
	return mem_format("%s%s",
	                  !*plain                              ? "download"
	                  : strcmp(plain, "summary.json") == 0 ? "_"
	                                                       : "",
	                  plain);
}

/* Clients join the GUID, and often the suggested name, to a path of their own. */
bool downloads_clean_event(cJSON *event)
{
	cJSON *params = json_get(event, "params");
	const char *guid = json_text(params, "guid", "");
	if (!cJSON_IsObject(params) || strlen(guid) != GUID_LENGTH ||
	    guid[strspn(guid, GUID_CHARACTERS)])
		return false;
	AUTO_FREE char *name = clean_name(json_text(params, "suggestedFilename", ""));
	if (json_get(params, "suggestedFilename"))
		json_set_text(params, "suggestedFilename", name);
	cJSON_DeleteItemFromObjectCaseSensitive(params, "filePath");
	return true;
}

static bool is_completion(const cJSON *event)
{
	return strcmp(json_text(event, "params.state", ""), "completed") == 0;
}

static bool has_named_a_folder(const struct downloads *downloads, unsigned client)
{
	EACH (folder, downloads->folders)
		if (folder->client == client)
			return true;
	return false;
}

bool downloads_settle_event(struct downloads *downloads, unsigned client, cJSON *event)
{
	if (!is_completion(event))
		return true;
	HOLD(&downloads->lock);
	cJSON *params = json_get(event, "params");
	const struct download *download =
		table_find(&downloads->all, json_text(params, "guid", ""));
	if (download ? !download->is_settled : downloads->all.count < MAX_DOWNLOADS) {
		if (downloads->watcher_count)
			return false;
		supervisor_remark(
			"a download was not delivered: the relay has lost its own connection "
			"to the browser; Browser.close and a new connection mend that");
		download = NULL;
	}
	/* A client that looks for a file which is not there may take it for an empty one. */
	if (download && download->path && download->client == client)
		json_set_text(params, "filePath", download->path);
	else if (!download || (download->was_wanted && !download->path) ||
	         has_named_a_folder(downloads, client))
		json_set_text(params, "state", "canceled");
	return true;
}

/* NULL once there are too many. */
static struct download *note_download(struct downloads *downloads, const cJSON *params)
{
	HOLD(&downloads->lock);
	const char *guid = json_text(params, "guid", "");
	if (downloads->all.count == MAX_DOWNLOADS && !table_find(&downloads->all, guid))
		return NULL;
	struct download *download = table_obtain(&downloads->all, guid, sizeof *download);
	if (!download->name)
		download->name = clean_name(json_text(params, "suggestedFilename", ""));
	return download->is_settled ? NULL : download;
}

/* The browser's path only chooses among the clients' folders. An older one gives none, and then
 * the folder that was named last is meant. Returns the folder's number, or -1. */
static long find_folder(struct downloads *downloads, const char *inside, struct folder *folder)
{
	HOLD(&downloads->lock);
	size_t number = downloads->folders.count - 1;
	if (inside)
		number = text_starts_with(inside, RELAY_INCOMING)
		                 ? strtoul(inside + strlen(RELAY_INCOMING), NULL, 10)
		                 : SIZE_MAX;
	if (number >= downloads->folders.count)
		return -1;
	*folder = downloads->folders.items[number];
	return (long)number;
}

static char *deliver(struct downloads *downloads, const struct download *download,
                     const struct folder *folder, size_t number)
{
	struct error err;
	const char *guid = table_key(download);
	AUTO_FREE char *wanted =
		mem_format("%s/%s", folder->path, folder->wants_guids ? guid : download->name);
	struct download_order order = {.incoming = number,
	                               .guid = guid,
	                               .name = download->name,
	                               .path = wanted,
	                               .may_be_numbered = !folder->wants_guids};
	char *path = NULL;
	uint64_t size = 0;
	HOLD(&downloads->delivering);
	if (!downloads->bytes_left)
		supervisor_remark("a download was not delivered: the earlier ones have used up the "
		                  "transfer limit (--max-transfer)");
	else if (files_download(&order, &path, &size, &err) < 0)
		supervisor_remark("a download was not delivered: %s", err.text);
	downloads->bytes_left -= MIN(size, downloads->bytes_left);
	return path;
}

static void take_event(struct downloads *downloads, cJSON *event)
{
	AUTO_JSON cJSON *inside = cJSON_Duplicate(json_get(event, "params.filePath"), false);
	if (!downloads_is_event(json_text(event, "method", "")) || !downloads_clean_event(event))
		return;
	struct download *download = note_download(downloads, json_get(event, "params"));
	if (download && strcmp(json_text(event, "params.state", ""), "canceled") == 0)
		supervisor_remark(
			"the browser canceled the download of %s: the site ended it early, "
			"or it did not fit /downloads (--max-download)",
			download->name);
	if (!download || !is_completion(event))
		return;
	struct folder folder = {0};
	long number = find_folder(downloads, cJSON_GetStringValue(inside), &folder);
	char *path = number < 0 ? NULL : deliver(downloads, download, &folder, (size_t)number);
	HOLD(&downloads->lock);
	*download = (struct download){.name = download->name,
	                              .is_settled = true,
	                              .path = path,
	                              .client = folder.client,
	                              .was_wanted = number >= 0};
}

static void free_watcher(struct watcher **watcher)
{
	if (*watcher)
		websocket_close(&(*watcher)->devtools.socket);
	mem_release(watcher);
}

static void *watch(void *argument)
{
	AUTO(free_watcher) struct watcher *watcher = argument;
	while (websocket_read(&watcher->devtools.socket) == 0) {
		AUTO_JSON cJSON *event = devtools_parse(&watcher->devtools.socket.message);
		take_event(watcher->downloads, event);
	}
	watcher->downloads->watcher_count--;
	return NULL;
}

int downloads_watch(struct downloads *downloads, const cJSON *version, struct error *err)
{
	AUTO(free_watcher) struct watcher *watcher = mem_alloc(sizeof *watcher);
	*watcher = (struct watcher){.downloads = downloads, .devtools.socket = WEBSOCKET_NONE};
	TRY(devtools_connect(version, &watcher->devtools.socket, err));
	AUTO_JSON cJSON *result =
		devtools_call(&watcher->devtools, NULL, "Browser.setDownloadBehavior",
	                      cJSON_Parse("{\"behavior\":\"default\",\"eventsEnabled\":true}"));
	if (!result)
		return error_set(err, EIO, "the browser does not report its downloads");
	downloads->watcher_count++;
	int started = thread_start(NULL, watch, watcher, err);
	if (started < 0)
		downloads->watcher_count--;
	else
		watcher = NULL;
	return started;
}

void downloads_finish(struct downloads *downloads)
{
	pthread_mutex_lock(&downloads->delivering);
}
