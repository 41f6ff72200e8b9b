#include "supervisor/outputs/outputs.h"

#include "base/fd.h"
#include "supervisor/caller/caller.h"
#include "supervisor/outputs/collection.h"
#include "supervisor/outputs/manifest.h"

#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_RULES = 64 };

#define UNCHECKED_NOTICE \
	"These files were written by the sandboxed payload and have passed no check.\n" \
	"They may be hostile, and they may hold secrets.\n"

static void begin_workspace(const struct run_context *context)
{
	json_set(sink_result(context->sink), "workspace",
	         cJSON_Parse("{\"changed_count\":0,\"conflict_count\":0,\"left_out_count\":0,"
	                     "\"conflicts\":[],\"left_out\":[]}"));
}

/* "debug": true puts the files beside the published ones. */
static const char *debug_folder(const struct run_context *context)
{
	struct flag_or_text debug = context->settings->debug;
	return debug.text ? debug.text : debug.on ? context->options->out_dir : NULL;
}

int outputs_prepare(const struct run_context *context, struct delivery deliveries[DESTINATIONS],
                    struct error *err)
{
	const struct run_options *options = context->options;
	const char *const folders[DESTINATIONS] = {options->out_dir, debug_folder(context)};
	struct delivery *out = &deliveries[DESTINATION_OUT],
			*debug = &deliveries[DESTINATION_DEBUG];
	if (context->settings->outputs.count > MAX_RULES)
		return error_invalid(err, "there are too many output rules: the limit is %d",
		                     MAX_RULES);
	if (context->settings->debug.on && !folders[DESTINATION_DEBUG])
		return error_invalid(err, "\"debug\": true needs --out; or name a folder for it");
	out->owner = debug->owner = options->submitter ? *options->submitter : caller_owner();
	out->mode = options->submitter ? 0600 : 0644;
	debug->mode = 0600;
	AUTO_LIST struct list staging = {0};
	for (enum destination i = 0; i < DESTINATIONS; i++) {
		if (!folders[i])
			continue;
		TRY(delivery_prepare(&deliveries[i], folders[i], err));
		list_add(&staging, deliveries[i].staging);
	}
	/* Under the bare id, debug files would pass for a publication if --out named the same
	 * folder. A job's always get the suffix, since the spool also has other jobs' publications.
	 */
	bool share_a_folder = options->base || (out->parent && debug->parent &&
	                                        strcmp(out->parent, debug->parent) == 0);
	out->name = mem_strdup(context->id);
	out->is_numbered = options->again;
	debug->name = mem_format("%s%s", context->id, share_a_folder ? "+debug" : "");
	debug->is_numbered = true;
	json_set(sink_result(context->sink), RECORD_STAGING, json_new_strings(&staging));
	if (context->settings->outputs.count && !options->out_dir)
		sink_note(context->sink,
		          "without --out, the outputs are checked and then discarded");
	if (context->settings->workspace)
		begin_workspace(context);
	if (context->settings->workspace && !options->out_dir)
		sink_note(context->sink,
		          "without --out, the workspace's changes are discarded at the end");
	return 0;
}

static void restate_checked(cJSON *result, const char *status, const char *why)
{
	JSON_EACH (entry, json_get(result, "outputs"))
		if (strcmp(json_text(entry, "status", ""), "checked") == 0) {
			json_set_text(entry, "status", status);
			json_set_text(entry, "why", why);
		}
}

static int write_file(const struct run_context *context, enum destination destination,
                      const char *name, const char *text, struct error *err)
{
	const struct run_options *options = context->options;
	AUTO_CLOSE int fd = collection_create_file(context, destination, name, err);
	TRY(fd);
	if (fd_write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0)
		return error_system(err, "cannot write %s in %s", name,
		                    destination == DESTINATION_OUT ? options->out_dir
		                                                   : debug_folder(context));
	return 0;
}

/* Gives the folder its name, and stores its path in the result's `field`. */
static int commit(const struct run_context *context, enum destination destination,
                  const char *field, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	AUTO_FREE char *path = NULL;
	TRY(client_ask(context->monitor, MONITOR_COMMIT,
	               (struct monitor_request){.subject = destination}, &reply, err));
	pack_text(&reply, &path);
	json_set_text(sink_result(context->sink), field, path ? path : "");
	return 0;
}

/* The rename is the moment of publication. A stop that came before it wins. */
static int publish(const struct run_context *context, struct error *err)
{
	AUTO_JSON cJSON *manifest = manifest_make(sink_result(context->sink));
	AUTO_FREE char *text = json_format(manifest, true);
	TRY(write_file(context, DESTINATION_OUT, MANIFEST_FILE, text, err));
	loop_catch_up(context->loop);
	if (sink_has_ending(context->sink))
		return 0;
	int result = commit(context, DESTINATION_OUT, "out_dir", err);
	if (result == -EEXIST)
		return error_remedy(
			err, "another run has published this id meanwhile, and its files stay");
	TRY(result);
	restate_checked(sink_result(context->sink), "promoted", "");
	return 0;
}

static int judge_and_publish(const struct run_context *context, bool succeeded,
                             const struct payload_files *files, struct error *err)
{
	bool publishes = context->options->out_dir;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_flag(settings, "succeeded", succeeded);
	json_set_flag(settings, "publishes", publishes);
	struct collection_spec spec = {.task = TASK_JUDGE, .files = files, .settings = settings};
	cJSON *result = sink_result(context->sink), *summary = NULL;
	AUTO_COLLECTED struct collected collected = {0};
	/* After a power cut, only the record can tell a sweep of the unfinished folder. */
	if (succeeded && publishes)
		TRY(sink_save(context->sink, err));
	TRY(collection_run(context, &spec, &collected, err));
	if (!collected.verdict ||
	    (collected.summary.length && json_parse(collected.summary.data, &summary, err) < 0))
		return error_set(err, EIO, "the collector's report is incomplete");
	if (summary)
		json_set(result, "summary", summary);
	if (succeeded && context->settings->outputs.count)
		json_set_text(result, "validation", *collected.verdict ? "failed" : "passed");
	if (*collected.verdict)
		sink_stop(context->sink, REASON_OUTPUTS_REJECTED, "%s", collected.verdict);
	if (sink_has_ending(context->sink) || !succeeded || !publishes)
		return 0;
	return publish(context, err);
}

static int put_aside(const struct run_context *context, const struct payload_files *files,
                     struct error *err)
{
	AUTO_COLLECTED struct collected collected = {0};
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_flag(settings, "publishes", *json_text(sink_result(context->sink), "out_dir", ""));
	struct collection_spec spec = {.task = TASK_DEBUG, .files = files, .settings = settings};
	/* The patch is made a second time. */
	if (context->settings->workspace && !json_flag(settings, "publishes"))
		begin_workspace(context);
	TRY(collection_run(context, &spec, &collected, err));
	TRY(write_file(context, DESTINATION_DEBUG, "UNCHECKED", UNCHECKED_NOTICE, err));
	return commit(context, DESTINATION_DEBUG, "debug_dir", err);
}

static void remark_on_workspace(const struct run_context *context, bool succeeded)
{
	const cJSON *workspace = json_get(sink_result(context->sink), "workspace");
	const cJSON *conflict = json_first(json_get(workspace, "conflicts")),
		    *left_out = json_first(json_get(workspace, "left_out"));
	uint64_t conflicts = json_count(workspace, "conflict_count"),
		 others = json_count(workspace, "left_out_count");
	if (!succeeded && !context->settings->debug.on)
		sink_remark(context->sink, "the workspace's changes were discarded, since the run "
		                           "has no debug folder");
	if (conflict)
		sink_warn(context->sink,
		          PATCH_FILE " has %lu conflict%s with the host's folder, which git apply "
		                     "refuses: %.200s%s",
		          conflicts, conflicts == 1 ? "" : "s", conflict->valuestring,
		          conflicts == 1 ? "" : " and more");
	if (left_out)
		sink_warn(context->sink, PATCH_FILE " lacks %.200s (%s)%s",
		          json_text(left_out, "path", ""), json_text(left_out, "why", ""),
		          others == 1 ? "" : " and more, which the result lists");
}

static bool has_files(int directory)
{
	struct statfs status;
	return fstatfs(directory, &status) < 0 || status.f_files - status.f_ffree > 1;
}

void outputs_collect(const struct run_context *context, bool succeeded,
                     const struct payload_files *files)
{
	struct error err;
	const struct run_options *options = context->options;
	struct sink *sink = context->sink;
	bool expected = options->out_dir || context->settings->outputs.count ||
	                context->settings->workspace;
	if (((succeeded && expected) || has_files(files->places[SCRATCH_DOWNLOADS])) &&
	    judge_and_publish(context, succeeded, files, &err) < 0)
		sink_fail(sink, err.text);
	if (sink_has_ending(sink))
		restate_checked(sink_result(sink), "ignored",
		                "the run ended before it was published");
	/* Each night's success would leave one more empty folder in the spool. */
	bool is_needless = options->base && succeeded && !sink_has_ending(sink) &&
	                   !has_files(files->places[SCRATCH_DEBUG]);
	if (context->settings->debug.on && !is_needless && put_aside(context, files, &err) < 0)
		sink_remark(sink, "the debug files are lost: %s", err.text);
	if (context->settings->workspace)
		remark_on_workspace(context, succeeded && !sink_has_ending(sink));
	JSON_EACH (entry, json_get(sink_result(sink), "outputs"))
		sink_event(sink, "file", cJSON_Duplicate(entry, true));
}
