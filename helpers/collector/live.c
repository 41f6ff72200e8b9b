#include "helpers/collector/live.h"

#include "base/fd.h"
#include "base/path.h"
#include "helpers/collector/changes.h"
#include "helpers/collector/patch.h"
#include "helpers/collector/stage.h"
#include "helpers/common/report.h"
#include "policy/paths.h"
#include "protocol/collector.h"
#include "transfer/destination.h"
#include "transfer/frame.h"
#include "transfer/inside.h"
#include "transfer/tree.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_LISTED = 20, MAX_LISTED_PATH_LENGTH = 200 };

/* What the event of a copy says. */
struct account {
	struct collector *collector;
	cJSON *event;
	/* Of a folder: the lines that sha256sum would print for its files. */
	struct sha256_ctx lines;
	bool is_rejected;
};

static void count_file(void *owner, const char *path, uint64_t size, const char *sha256)
{
	struct account *account = owner;
	cJSON *event = account->event;
	json_add_count(event, "size", size);
	json_add_count(event, "file_count", 1);
	if (!*path) {
		json_set_text(event, "sha256", sha256);
		return;
	}
	AUTO_FREE char *line = mem_format("%s  %s\n", sha256, path);
	sha256_update(&account->lines, strlen(line), (const uint8_t *)line);
	cJSON *files = json_get(event, "files");
	if (!files)
		files = json_set(event, "files", cJSON_CreateArray());
	if (json_length(files) == MAX_LISTED)
		return;
	cJSON *file = cJSON_CreateObject();
	AUTO_FREE char *clean = redact_text(&account->collector->redactor, path);
	clean[strnlen(clean, MAX_LISTED_PATH_LENGTH)] = '\0';
	json_set_text(file, "path", clean);
	json_set_count(file, "size", size);
	json_set_text(file, "sha256", sha256);
	cJSON_AddItemToArray(files, file);
}

static void name_path(struct account *account, const char *path)
{
	AUTO_FREE char *clean = redact_text(&account->collector->redactor, path);
	clean[strnlen(clean, SURVEY_MAX_PATH_LENGTH / 2)] = '\0';
	json_set_text(account->event, "path", clean);
}

static void report_account(struct account *account, int result, const struct error *err)
{
	cJSON *event = account->event;
	json_set_text(event, "status",
	              result == 0            ? "copied"
	              : account->is_rejected ? "rejected"
	                                     : "failed");
	json_add_count(event, "size", 0);
	json_add_count(event, "file_count", 0);
	if (!json_get(event, "sha256"))
		json_set_text(event, "sha256",
		              result == 0 ? digest_finish(&account->lines).hex : "");
	if (result < 0) {
		AUTO_FREE char *why = redact_text(&account->collector->redactor, err->text);
		why[strnlen(why, SURVEY_MAX_PATH_LENGTH / 2)] = '\0';
		json_set_text(event, "why", why);
	}
	if (report_json(COLLECTOR_COPIED, 0, event) == -EMSGSIZE) {
		cJSON_DeleteItemFromObjectCaseSensitive(event, "files");
		report_json(COLLECTOR_COPIED, 0, event);
	}
}

static int serve_copy(struct collector *collector,
                      int (*copy)(struct account *account, const char *path, struct error *err),
                      struct error *err)
{
	AUTO_JSON cJSON *event = cJSON_CreateObject();
	struct account account = {.collector = collector, .event = event};
	const char *path = json_text(collector->settings, "path", "");
	sha256_init(&account.lines);
	name_path(&account, path);
	int result = copy(&account, path, err);
	report_account(&account, result, err);
	if (result < 0)
		frame_fail(COLLECTOR_STREAM, err);
	return 0;
}

/* The host has a virtual machine's /downloads itself, and no other file of it. */
static bool is_in_guest(const struct account *account, const char *path)
{
	AUTO_FREE char *normal = path_normalise("/", path);
	return json_flag(account->collector->settings, "has_guest") &&
	       !path_within(normal, ROOT_DOWNLOADS);
}

static struct inside_relay make_relay(const struct account *account,
                                      const struct copy_observer *observer)
{
	return (struct inside_relay){.caller = COLLECTOR_STREAM,
	                             .guest = COLLECTOR_GUEST,
	                             .observer = observer,
	                             .max_size =
	                                     json_count(account->collector->settings, "max_size")};
}

static int copy_in(struct account *account, const char *path, struct error *err)
{
	const cJSON *settings = account->collector->settings;
	const struct copy_observer observer = {count_file, account};
	const struct inside_relay relay = make_relay(account, &observer);
	const struct inside_target target = {.path = path,
	                                     .name = json_text(settings, "name", ""),
	                                     .makes_folder = json_flag(settings, "makes_folder")};
	AUTO_FREE char *whole = NULL;
	int result = is_in_guest(account, path) ? inside_relay_in(&relay, &target, &whole, err)
	                                        : inside_receive(COLLECTOR_TOP, COLLECTOR_STREAM,
	                                                         &target, &observer, &whole, err);
	if (whole)
		name_path(account, whole);
	return result;
}

int live_copy_in(struct collector *collector, struct error *err)
{
	return serve_copy(collector, copy_in, err);
}

/* Gives a finished download its name in /downloads, and stores its new path. */
static int land(const char *path, const char *name, char **landed, struct error *err)
{
	AUTO_COPY_DESTINATION struct copy_destination to = {.dir = -1, .if_taken = TAKEN_NUMBER};
	AUTO_FREE char *folder = path_parent(path);
	AUTO_CLOSE int dir = fd_open_resolving(COLLECTOR_TOP, folder, O_PATH | O_DIRECTORY, INSIDE);
	if (dir < 0)
		return error_system(err, "cannot find the download in %s", folder);
	TRY(destination_open(&to, COLLECTOR_TOP, ROOT_DOWNLOADS, name, INSIDE, err));
	TRY(destination_fill(&to, dir, path_name(path), err));
	*landed = path_join(ROOT_DOWNLOADS, to.name);
	return 0;
}

/* Output rules are for /downloads, so none can match a file of the guest's own. */
static int copy_out_of_guest(struct account *account, const char *path, struct error *err)
{
	const struct copy_observer observer = {count_file, account};
	struct inside_relay relay = make_relay(account, &observer);
	relay.refuses_files = json_get(account->collector->settings, "base_rules");
	int result = inside_relay_out(&relay, path, err);
	if (result != -EACCES)
		return result;
	AUTO_FREE char *shown = path_normalise(path, err->text);
	account->is_rejected = true;
	return error_set(err, EPERM, STAGE_UNMATCHED, shown);
}

static int copy_out(struct account *account, const char *named, struct error *err)
{
	const cJSON *settings = account->collector->settings;
	AUTO_FREE char *path = NULL;
	if (!json_get(settings, "lands_as"))
		path = path_normalise("/", named);
	else
		TRY(land(named, json_text(settings, "lands_as", ""), &path, err));
	name_path(account, path);
	if (is_in_guest(account, path))
		return copy_out_of_guest(account, path, err);
	const char *below = path_within(path, ROOT_DOWNLOADS),
		   *top = below ? below : path_within(path, "/");
	AUTO_TREE struct tree tree = {.dir = below ? COLLECTOR_DOWNLOADS : COLLECTOR_TOP,
	                              .shown = below ? ROOT_DOWNLOADS : ""};
	TRY(tree_list(&tree, *top ? top : ".", err));
	if (tree.bytes > json_count(settings, "max_size"))
		return error_set(err, EFBIG, INSIDE_TOO_LARGE, path, tree.bytes);
	int result = stage_judge(account->collector, &tree, err);
	account->is_rejected = result == -EPERM;
	TRY(result);
	return send_tree(COLLECTOR_STREAM, &tree, &(struct copy_observer){count_file, account},
	                 err);
}

int live_copy_out(struct collector *collector, struct error *err)
{
	return serve_copy(collector, copy_out, err);
}

static int send_piece(void *owner, const void *data, size_t size, struct error *err)
{
	(void)owner;
	return frame_send_data(COLLECTOR_STREAM, data, size, err);
}

int live_diff(struct collector *collector, struct error *err)
{
	if (changes_write(collector, (struct patch){.write = send_piece}, COLLECTOR_STREAM, err) <
	            0 ||
	    frame_send(COLLECTOR_STREAM, FRAME_END, 0, 0, "", err) < 0)
		frame_fail(COLLECTOR_STREAM, err);
	return 0;
}
