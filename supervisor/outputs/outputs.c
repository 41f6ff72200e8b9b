#include "supervisor/outputs/outputs.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "supervisor/caller.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/outputs/manifest.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/loop.h"

#include <string.h>
#include <sys/vfs.h>

enum {
	MAX_RULES = 64,
	BASE_TIME_MS = 300000,
	TIME_PER_CHECK_MS = 500,
	SLOWEST_BYTES_PER_MS = 5 * KIB
};
enum { MAX_ENTRIES = COLLECTOR_MAX_MATCHED + COLLECTOR_MAX_IGNORED + 1, MAX_SUMMARY_TEXT = MIB };

#define UNCHECKED_NOTICE \
	"These files were written by the sandboxed payload and have passed no check.\n" \
	"They may be hostile, and they may hold secrets.\n"

struct collection {
	struct run *run;
	struct child collector;
	uint64_t deadline;
	struct buffer summary;
	size_t entries;
	bool has_remarked;
	/* NULL until it has come; empty if the outputs pass. */
	char *verdict;
};

int outputs_prepare(struct run *run, struct error *err)
{
	const char *const folders[DESTINATIONS] = {run->options->out_dir, run->options->debug_dir};
	const struct owner *submitter = run->options->submitter;
	const mode_t modes[DESTINATIONS] = {submitter ? 0600 : 0644, 0600};
	const cJSON *rules = json_get(run->options->profile, "outputs");
	if (json_length(rules) > MAX_RULES)
		return error_invalid(err, "there are too many output rules: the limit is %d",
		                     MAX_RULES);
	AUTO_LIST struct list staging = {0};
	for (enum destination i = 0; i < DESTINATIONS; i++) {
		if (!folders[i])
			continue;
		TRY(delivery_prepare(&run->outputs.deliveries[i], folders[i],
		                     submitter ? *submitter : caller_owner(), modes[i], err));
		list_add(&staging, run->outputs.deliveries[i].staging);
	}
	json_set(run->result, RECORD_STAGING, json_new_strings(&staging));
	if (json_first(rules) && !run->options->out_dir)
		list_add(&run->plan.notes,
		         "without --out, the outputs are checked and then discarded");
	return 0;
}

static int on_check(struct collection *collection, const struct message *message, struct error *err)
{
	AUTO_CHECK struct check check = CHECK_NONE;
	collection->deadline += TIME_PER_CHECK_MS;
	TRY(check_start(collection->run, (size_t)message->number[0],
	                message->number[1] ? CHECK_COMMAND : CHECK_SCHEMA, message->text, &check,
	                err));
	helper_tell(&collection->collector, &(struct message){MESSAGE_CHECK}, check.output);
	/* The validator ends when the collector closes its end. */
	fd_close(&check.output);
	int status = check_finish(collection->run, &check, collection->deadline, err);
	if (status == -ETIMEDOUT)
		return error_context(err, "collecting the outputs");
	TRY(status);
	helper_tell(&collection->collector, &(struct message){MESSAGE_EXITED, {status}}, -1);
	return 0;
}

static int on_create(struct collection *collection, const struct message *message,
                     struct error *err)
{
	struct delivery *delivery =
		&collection->run->outputs
			 .deliveries[message->number[0] ? DESTINATION_DEBUG : DESTINATION_OUT];
	AUTO_CLOSE int fd = delivery_create(delivery, message->text, err);
	TRY(fd);
	TRY(limits_allow_for(collection->run, fd, err));
	helper_tell(&collection->collector, &(struct message){MESSAGE_CREATE}, fd);
	return 0;
}

static int on_output(struct collection *collection, const struct message *message,
                     struct error *err)
{
	static const char *const fields[] = {"path", "size", "sha256", "status", "why", NULL};
	AUTO_JSON cJSON *entry = NULL;
	if (++collection->entries > MAX_ENTRIES || json_parse(message->text, &entry, err) < 0)
		return error_invalid(err, "the collector sent a malformed entry");
	cJSON_AddItemToArray(json_get(collection->run->result, "outputs"),
	                     json_pick(entry, fields));
	return 0;
}

static void remark(struct collection *collection, const char *text)
{
	collection->has_remarked = true;
	list_add(&collection->run->remarks, text);
}

static void remark_on_skipped(struct collection *collection, uint32_t count)
{
	AUTO_FREE char *text = mem_format(
		"the debug files lack %u that are not plain files, or are past the size limit",
		count);
	if (count)
		remark(collection, text);
}

static int take_message(struct collection *collection, const struct message *message,
                        struct error *err)
{
	if (message->type == MESSAGE_CHECK)
		return on_check(collection, message, err);
	if (message->type == MESSAGE_CREATE)
		return on_create(collection, message, err);
	if (message->type == MESSAGE_OUTPUT)
		return on_output(collection, message, err);
	if (message->type == MESSAGE_SUMMARY && collection->summary.length < MAX_SUMMARY_TEXT)
		buffer_add_text(&collection->summary, message->text);
	else if (message->type == MESSAGE_NOTICE && !collection->has_remarked)
		remark(collection, message->text);
	else if (message->type == MESSAGE_UNREPORTED && !collection->has_remarked)
		remark_on_skipped(collection, (uint32_t)message->number[0]);
	else if (message->type == MESSAGE_REDACTED)
		collection->run->outputs.redactions = (uint32_t)message->number[0];
	else if (message->type == MESSAGE_VERDICT && !collection->verdict)
		collection->verdict = mem_strdup(message->text);
	else
		return error_set(err, EIO, "%s",
		                 message->type == MESSAGE_FAILED
		                         ? message->text
		                         : "the collector sent a malformed message");
	return 0;
}

/* Takes over `settings`, and returns when the collector has exited. */
static int serve_collector(struct collection *collection, cJSON *settings, struct error *err)
{
	AUTO_JSON cJSON *owned = settings;
	struct run *run = collection->run;
	const uint64_t *sizes = run->plan.scratch_sizes;
	json_set_count(settings, "uid", slot_id(&run->slot, LEASE_PAYLOAD));
	cJSON_AddItemReferenceToObject(settings, "redact", run->secrets.redaction);
	cJSON_AddItemReferenceToObject(settings, "rules",
	                               json_get(run->options->profile, "outputs"));
	cJSON_AddItemReferenceToObject(settings, "full_spans", run->limits.full_spans);
	json_set_count(settings, "downloads_size", sizes[SCRATCH_DOWNLOADS]);
	json_set_count(settings, "debug_size", sizes[SCRATCH_DEBUG]);
	const int fds[] = {run->plan.scratch[SCRATCH_DOWNLOADS], run->plan.scratch[SCRATCH_DEBUG]};
	struct helper_spec spec = {"paddock-collector", &run->slot.cgroup.helpers, settings,
	                           .fds = fds, COUNT_OF(fds)};
	collection->deadline =
		clock_monotonic_ms() + BASE_TIME_MS +
		(sizes[SCRATCH_DOWNLOADS] + sizes[SCRATCH_DEBUG]) / SLOWEST_BYTES_PER_MS;
	TRY(helper_start(&spec, &collection->collector, err));
	for (;;) {
		struct message message;
		if (loop_await(run, collection->collector.channel, collection->deadline, err) < 0)
			return error_context(err, "collecting the outputs");
		int got = message_receive(collection->collector.channel, &message, NULL, 0);
		if (got < 0)
			return error_set(err, EIO, "cannot hear the collector: %s", strerror(-got));
		if (!got)
			break;
		TRY(take_message(collection, &message, err));
	}
	int status = helper_reap(&collection->collector);
	if (!status)
		return 0;
	AUTO_FREE char *death = helper_describe_death(&run->slot.cgroup, "the collector", status);
	return error_set(err, EIO, "%s", death);
}

static void end_collection(struct collection *collection)
{
	helper_dismiss(&collection->collector);
	buffer_free(&collection->summary);
	mem_release(&collection->verdict);
}

static void restate_checked(cJSON *result, const char *status, const char *why)
{
	JSON_EACH (entry, json_get(result, "outputs"))
		if (strcmp(json_text(entry, "status", ""), "checked") == 0) {
			json_set_text(entry, "status", status);
			json_set_text(entry, "why", why);
		}
}

/* The rename is the moment of publication. A stop that came before it wins. */
static int publish(struct run *run, struct error *err)
{
	struct delivery *delivery = &run->outputs.deliveries[DESTINATION_OUT];
	AUTO_JSON cJSON *manifest = manifest_make(run->result);
	AUTO_FREE char *text = json_format(manifest, true);
	AUTO_FREE char *path = NULL;
	TRY(delivery_write(delivery, MANIFEST_FILE, text, err));
	loop_catch_up(run);
	if (run->ending.reason != REASON_NONE)
		return 0;
	int result = delivery_commit(delivery, run->id, run->options->again, &path, err);
	if (result == -EEXIST)
		return error_remedy(
			err, "another run has published this id meanwhile, and its files stay");
	TRY(result);
	json_set_text(run->result, "out_dir", path);
	restate_checked(run->result, "promoted", "");
	return 0;
}

static int judge_and_publish(struct run *run, bool succeeded, struct error *err)
{
	/* After a power cut, only the record can tell a sweep of the unfinished folder. */
	if (succeeded && run->options->out_dir)
		TRY(record_update(&run->record, run->result, err));
	AUTO(end_collection) struct collection collection = {run, CHILD_NONE};
	cJSON *settings = cJSON_CreateObject(), *summary = NULL;
	json_set_flag(settings, "succeeded", succeeded);
	json_set_flag(settings, "publishes", run->options->out_dir);
	TRY(serve_collector(&collection, settings, err));
	if (!collection.verdict ||
	    (collection.summary.length && json_parse(collection.summary.data, &summary, err) < 0))
		return error_set(err, EIO, "the collector's report is incomplete");
	if (summary)
		json_set(run->result, "summary", summary);
	if (succeeded && json_first(json_get(run->options->profile, "outputs")))
		json_set_text(run->result, "validation", *collection.verdict ? "failed" : "passed");
	if (*collection.verdict)
		loop_stop(run, SIGKILL, REASON_OUTPUTS_REJECTED, EXIT_OUTPUTS_REJECTED, "%s",
		          collection.verdict);
	return run->ending.reason == REASON_NONE && succeeded && run->options->out_dir
	               ? publish(run, err)
	               : 0;
}

static int put_aside(struct run *run, struct error *err)
{
	struct delivery *delivery = &run->outputs.deliveries[DESTINATION_DEBUG];
	AUTO(end_collection) struct collection collection = {run, CHILD_NONE};
	AUTO_FREE char *path = NULL;
	cJSON *settings = cJSON_CreateObject();
	json_set_flag(settings, "debugs", true);
	json_set_flag(settings, "publishes", *json_text(run->result, "out_dir", ""));
	TRY(serve_collector(&collection, settings, err));
	TRY(delivery_write(delivery, "UNCHECKED", UNCHECKED_NOTICE, err));
	/* Under the bare id it would pass for a publication, if --out named the same folder. */
	const char *out = run->outputs.deliveries[DESTINATION_OUT].parent;
	AUTO_FREE char *name = mem_format(
		"%s%s", run->id, out && strcmp(out, delivery->parent) == 0 ? "+debug" : "");
	TRY(delivery_commit(delivery, name, true, &path, err));
	json_set_text(run->result, "debug_dir", path);
	return 0;
}

static bool has_files(int directory)
{
	struct statfs status;
	return fstatfs(directory, &status) < 0 || status.f_files - status.f_ffree > 1;
}

void outputs_collect(struct run *run)
{
	struct error err;
	const struct run_options *options = run->options;
	bool succeeded = run->ending.reason == REASON_NONE && run->payload_status == 0;
	bool expected = options->out_dir || json_first(json_get(options->profile, "outputs"));
	/* Free /tmp, the home and /dev/shm first: their pages are charged to the cgroup in which
	 * the checks run. */
	for (enum scratch_place place = SCRATCH_HOME; place <= SCRATCH_SHM; place++)
		plan_release_place(&run->plan, place);
	if (((succeeded && expected) || has_files(run->plan.scratch[SCRATCH_DOWNLOADS])) &&
	    judge_and_publish(run, succeeded, &err) < 0)
		loop_fail(run, err.text);
	if (run->ending.reason != REASON_NONE)
		restate_checked(run->result, "ignored", "the run ended before it was published");
	if (options->debug_dir && put_aside(run, &err) < 0)
		list_format(&run->remarks, "the debug files are lost: %s", err.text);
	JSON_EACH (entry, json_get(run->result, "outputs"))
		loop_record(run, "file", cJSON_Duplicate(entry, true));
}

void outputs_close(struct outputs *outputs)
{
	fd_close(&outputs->downloads);
	list_free(&outputs->schemas);
	for (enum destination i = 0; i < DESTINATIONS; i++)
		delivery_close(&outputs->deliveries[i]);
}
