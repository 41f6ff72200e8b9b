#include "supervisor/outputs/collection.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/outputs/checks.h"

enum { BASE_TIME_MS = 300000, TIME_PER_CHECK_MS = 500, SLOWEST_BYTES_PER_MS = 5 * KIB };
enum { MAX_ENTRIES = COLLECTOR_MAX_MATCHED + COLLECTOR_MAX_IGNORED + 1, MAX_SUMMARY_PIECES = 128 };

struct collection {
	const struct run_context *context;
	struct collected *collected;
	struct child collector;
	uint64_t deadline_ms;
	/* A request that could not be served; the code is 0 if there is none. */
	struct error failure;
};

static void tell(const struct collection *collection, struct message message, int fd)
{
	helper_tell(collection->context->monitor, &collection->collector, &message, fd);
}

static int run_check(struct collection *collection, const struct message *message,
                     struct error *err)
{
	AUTO_TASK struct task task = TASK_NONE(collection->context);
	collection->deadline_ms += TIME_PER_CHECK_MS;
	TRY(checks_start(&task, (size_t)message->number[0],
	                 message->number[1] ? CHECK_COMMAND : CHECK_SCHEMA, message->text, err));
	tell(collection, (struct message){COLLECTOR_CHECK}, task.output);
	/* The validator ends when the collector closes its end. */
	fd_close(&task.output);
	int status = task_finish(&task, collection->deadline_ms, err);
	if (status == -ETIMEDOUT)
		return error_context(err, "collecting the outputs");
	TRY(status);
	tell(collection, (struct message){COLLECTOR_CHECKED, {status}}, -1);
	return 0;
}

static bool take_check(void *owner, const struct message *message)
{
	struct collection *collection = owner;
	struct error err;
	if (run_check(collection, message, &err) < 0)
		error_fill(&collection->failure, EIO, "%s", err.text);
	return true;
}

int collection_create_file(const struct run_context *context, enum destination destination,
                           const char *path, struct error *err)
{
	struct monitor_request request = {.subject = destination, .text = (char *)path};
	return client_ask_for_fd(context->monitor, MONITOR_CREATE_OUTPUT, request, err);
}

static bool take_create(void *owner, const struct message *message)
{
	struct collection *collection = owner;
	enum destination destination = message->number[0] ? DESTINATION_DEBUG : DESTINATION_OUT;
	AUTO_CLOSE int fd = collection_create_file(collection->context, destination, message->text,
	                                           &collection->failure);
	if (fd >= 0)
		tell(collection, (struct message){COLLECTOR_CREATE}, fd);
	return true;
}

static bool take_output(void *owner, const struct message *message)
{
	static const char *const fields[] = {"path", "size", "sha256", "status", "why", NULL};
	const struct collection *collection = owner;
	AUTO_JSON cJSON *entry = NULL;
	if (json_parse(message->text, &entry, &(struct error){0}) < 0)
		return false;
	cJSON_AddItemToArray(json_get(sink_result(collection->context->sink), "outputs"),
	                     json_pick(entry, fields));
	return true;
}

static bool take_summary(void *owner, const struct message *message)
{
	buffer_add_text(&((struct collection *)owner)->collected->summary, message->text);
	return true;
}

static bool take_remark(void *owner, const struct message *message)
{
	sink_remark(((struct collection *)owner)->context->sink, "%s", message->text);
	return true;
}

static bool take_skipped(void *owner, const struct message *message)
{
	const struct collection *collection = owner;
	uint32_t count = (uint32_t)message->number[0];
	if (count)
		sink_remark(collection->context->sink,
		            "the debug files lack %u that are not plain files, or are past the "
		            "size limit",
		            count);
	return true;
}

static bool take_redacted(void *owner, const struct message *message)
{
	cJSON *result = sink_result(((struct collection *)owner)->context->sink);
	json_add_count(result, "redactions", (uint32_t)message->number[0]);
	return true;
}

static bool take_verdict(void *owner, const struct message *message)
{
	((struct collection *)owner)->collected->verdict = mem_strdup(message->text);
	return true;
}

static const struct channel_rule collector_rules[] = {
	{COLLECTOR_CHECK, take_check, PHASE_COLLECTING, .times = CHANNEL_ANY_NUMBER},
	{COLLECTOR_CREATE, take_create, PHASE_COLLECTING, .times = CHANNEL_ANY_NUMBER},
	{COLLECTOR_OUTPUT, take_output, PHASE_COLLECTING, .times = MAX_ENTRIES},
	{COLLECTOR_SUMMARY, take_summary, PHASE_COLLECTING, .times = MAX_SUMMARY_PIECES},
	{COLLECTOR_REMARK, take_remark, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_SKIPPED, take_skipped, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_REDACTED, take_redacted, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_VERDICT, take_verdict, PHASE_COLLECTING, .times = 1},
	{0},
};

static int start(struct collection *collection, const struct collection_spec *spec,
                 struct error *err)
{
	const struct run_context *context = collection->context;
	const uint64_t *sizes = context->plan->scratch_sizes;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	cJSON_AddItemReferenceToObject(settings, "rules", (cJSON *)context->settings->outputs.json);
	cJSON_AddItemReferenceToObject(settings, "full_spans", spec->full_spans);
	json_set_flag(settings, "succeeded", spec->succeeded);
	json_set_flag(settings, "publishes", spec->publishes);
	json_set_flag(settings, "debugs", spec->debugs);
	json_set_count(settings, "downloads_size", sizes[SCRATCH_DOWNLOADS]);
	json_set_count(settings, "debug_size", sizes[SCRATCH_DEBUG]);
	const int fds[] = {spec->places[SCRATCH_DOWNLOADS], spec->places[SCRATCH_DEBUG]};
	struct helper_spec helper = {.start = MONITOR_START_COLLECTOR,
	                             .settings = settings,
	                             .fds = fds,
	                             .fd_count = COUNT_OF(fds)};
	collection->deadline_ms =
		clock_monotonic_ms() + BASE_TIME_MS +
		(sizes[SCRATCH_DOWNLOADS] + sizes[SCRATCH_DEBUG]) / SLOWEST_BYTES_PER_MS;
	return helper_start(context->monitor, &helper, &collection->collector, err);
}

static void dismiss(struct collection *collection)
{
	helper_dismiss(collection->context->monitor, &collection->collector);
}

int collection_run(const struct run_context *context, const struct collection_spec *spec,
                   struct collected *collected, struct error *err)
{
	AUTO(dismiss)
	struct collection collection = {
		.context = context, .collected = collected, .collector = CHILD_NONE};
	struct channel channel =
		channel_make("the collector", collector_rules, &collection, context->sink);
	TRY(start(&collection, spec, err));
	for (int got = 1, fd = collection.collector.channel; got;) {
		if (sink_await(context->sink, context->loop, fd, collection.deadline_ms, err) < 0)
			return error_context(err, "collecting the outputs");
		got = channel_receive(&channel, fd, err);
		if (got != -EAGAIN)
			TRY(got);
		if (collection.failure.code)
			return error_set(err, collection.failure.code, "%s",
			                 collection.failure.text);
	}
	struct child_end end = helper_reap(context->monitor, &collection.collector);
	AUTO_FREE char *death = child_describe_end("the collector", end);
	return end.status ? error_set(err, EIO, "%s", death) : 0;
}

void collected_free(struct collected *collected)
{
	buffer_free(&collected->summary);
	mem_release(&collected->verdict);
}
