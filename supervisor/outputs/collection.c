#include "supervisor/outputs/collection.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "policy/login.h"
#include "supervisor/outputs/checks.h"

enum { BASE_TIME_MS = 300000, TIME_PER_CHECK_MS = 500, SLOWEST_BYTES_PER_MS = 5 * KIB };
enum {
	MAX_ENTRIES = COLLECTOR_MAX_MATCHED + COLLECTOR_MAX_IGNORED + 2,
	MAX_SUMMARY_PIECES = LOGIN_MAX_SIZE / (MESSAGE_TEXT_SIZE - 1) + 1
};

struct collection {
	const struct run_context *context;
	struct collection_spec spec;
	struct collected *collected;
	struct child collector;
	struct channel channel;
	struct task check;
	/* The time that its checks have added to its deadline. */
	uint64_t extra_ms;
	bool has_ended;
};

static void tell(const struct collection *collection, struct message message, int fd)
{
	helper_tell(collection->context->monitor, &collection->collector, &message, fd);
}

static void end_check(struct collection *collection)
{
	loop_forget(collection->context->loop, collection->check.init.channel);
	task_close(&collection->check);
	collection->check = TASK_NONE(collection->context);
}

static void end(struct collection *collection)
{
	loop_forget(collection->context->loop, collection->collector.channel);
	end_check(collection);
	collection->has_ended = true;
	if (collection->spec.ended)
		collection->spec.ended(collection->spec.owner);
}

static void fail_by_check(const struct collection *collection, const struct error *err)
{
	error_fill(&collection->collected->failure, EIO, "%s", err->text);
	collection->collected->check_has_failed = true;
}

static void on_check_message(void *owner, int fd)
{
	(void)fd;
	struct collection *collection = owner;
	struct error err;
	int more = task_receive(&collection->check, &err);
	if (more < 0) {
		fail_by_check(collection, &err);
		end(collection);
	} else if (!more) {
		tell(collection, (struct message){COLLECTOR_CHECKED, {collection->check.status}},
		     -1);
		end_check(collection);
	}
}

static int start_check(struct collection *collection, const struct message *message,
                       struct error *err)
{
	struct task *check = &collection->check;
	collection->extra_ms += TIME_PER_CHECK_MS + collection->context->plan->start_ms;
	TRY(checks_start(check, (size_t)message->number[0],
	                 message->number[1] ? CHECK_COMMAND : CHECK_SCHEMA, message->text, err));
	tell(collection, (struct message){COLLECTOR_CHECK}, check->output);
	/* The validator ends when the collector closes its end. */
	fd_close(&check->output);
	return loop_watch(collection->context->loop, check->init.channel, on_check_message,
	                  collection, err);
}

static bool take_check(void *owner, const struct message *message)
{
	struct collection *collection = owner;
	struct error err;
	if (collection->check.sandbox)
		return false;
	if (start_check(collection, message, &err) < 0)
		fail_by_check(collection, &err);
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
	                                           &collection->collected->failure);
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

static cJSON *workspace_of(const struct collection *collection)
{
	return json_get(sink_result(collection->context->sink), "workspace");
}

static bool take_patch_note(void *owner, const struct message *message)
{
	static const char *const fields[] = {"path", "why", NULL};
	AUTO_JSON cJSON *note = NULL;
	if (!workspace_of(owner) || json_parse(message->text, &note, &(struct error){0}) < 0)
		return false;
	if (json_get(note, "why"))
		cJSON_AddItemToArray(json_get(workspace_of(owner), "left_out"),
		                     json_pick(note, fields));
	else
		cJSON_AddItemToArray(json_get(workspace_of(owner), "conflicts"),
		                     json_new_text(json_text(note, "path", "")));
	return true;
}

static bool take_patched(void *owner, const struct message *message)
{
	static const char *const counts[] = {"changed_count", "conflict_count", "left_out_count"};
	for (size_t i = 0; workspace_of(owner) && i < COUNT_OF(counts); i++)
		json_set_count(workspace_of(owner), counts[i], (uint32_t)message->number[i]);
	return workspace_of(owner);
}

static bool take_stage(void *owner, const struct message *message)
{
	(void)message;
	const struct collection *collection = owner;
	if (collection->spec.wants_stage)
		collection->spec.wants_stage(collection->spec.owner);
	return collection->spec.wants_stage;
}

static bool take_copied(void *owner, const struct message *message)
{
	static const char *const fields[] = {"path",   "status",     "why",   "size",
	                                     "sha256", "file_count", "files", NULL};
	AUTO_JSON cJSON *event = NULL;
	if (json_parse(message->text, &event, &(struct error){0}) < 0)
		return false;
	((struct collection *)owner)->collected->copy = json_pick(event, fields);
	return true;
}

static const struct channel_rule collector_rules[] = {
	{COLLECTOR_STAGE, take_stage, PHASES_WITH_SANDBOX, .times = 1},
	{COLLECTOR_COPIED, take_copied, PHASES_WITH_SANDBOX, .times = 1},
	{COLLECTOR_PATCH_NOTE, take_patch_note, PHASE_COLLECTING,
         .times = 2 * COLLECTOR_MAX_PATCH_NOTES},
	{COLLECTOR_PATCHED, take_patched, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_CHECK, take_check, PHASES_WITH_SANDBOX | PHASE_COLLECTING,
         .times = CHANNEL_ANY_NUMBER},
	{COLLECTOR_CREATE, take_create, PHASE_COLLECTING, .times = CHANNEL_ANY_NUMBER},
	{COLLECTOR_OUTPUT, take_output, PHASE_COLLECTING, .times = MAX_ENTRIES},
	{COLLECTOR_SUMMARY, take_summary, PHASE_COLLECTING, .times = MAX_SUMMARY_PIECES},
	{COLLECTOR_REMARK, take_remark, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_SKIPPED, take_skipped, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_REDACTED, take_redacted, PHASE_COLLECTING, .times = 1},
	{COLLECTOR_VERDICT, take_verdict, PHASE_COLLECTING, .times = 1},
	{0},
};

static void on_message(void *owner, int fd)
{
	struct collection *collection = owner;
	struct error err, *failure = &collection->collected->failure;
	int got = channel_receive(&collection->channel, fd, &err);
	if (got < 0 && got != -EAGAIN)
		*failure = err;
	if (!got) {
		struct child_end how =
			helper_reap(collection->context->monitor, &collection->collector);
		AUTO_FREE char *death = child_describe_end("the collector", how);
		if (how.status && !failure->code)
			error_fill(failure, EIO, "%s", death);
	}
	if (!got || failure->code)
		end(collection);
}

static cJSON *make_settings(const struct run_context *context, const struct collection_spec *spec)
{
	const uint64_t *sizes = context->plan->scratch_sizes;
	cJSON *settings =
		spec->settings ? cJSON_Duplicate(spec->settings, true) : cJSON_CreateObject();
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	cJSON_AddItemReferenceToObject(settings, "rules", (cJSON *)context->settings->outputs.json);
	cJSON_AddItemReferenceToObject(settings, "full_spans", spec->files->full_spans);
	json_set_count(settings, "task", spec->task);
	json_set_count(settings, "downloads_size", sizes[SCRATCH_DOWNLOADS]);
	json_set_count(settings, "debug_size", sizes[SCRATCH_DEBUG]);
	return settings;
}

static int open_view(const struct collection *collection, enum sandbox_view view, struct error *err)
{
	struct sandbox *sandbox = collection->spec.files->sandbox;
	return sandbox->ops->open_view(sandbox, view, err);
}

static bool reads_workspace(const struct collection_spec *spec)
{
	bool succeeded = spec->task == TASK_JUDGE && json_flag(spec->settings, "succeeded");
	return spec->files->places[SCRATCH_WORKSPACE] >= 0 &&
	       (succeeded || spec->task == TASK_DEBUG || spec->task == TASK_DIFF ||
	        spec->task == TASK_LIST);
}

static int spawn(struct collection *collection, struct error *err)
{
	const struct run_context *context = collection->context;
	const struct collection_spec *spec = &collection->spec;
	const int *places = spec->files->places;
	AUTO_JSON cJSON *settings = make_settings(context, spec);
	AUTO_CLOSE int root = -1;
	AUTO_CLOSE int view = -1;
	AUTO_CLOSE int source = -1;
	AUTO_CLOSE int guest = -1;
	struct sandbox *sandbox = spec->files->sandbox;
	bool copies = spec->task == TASK_COPY_IN || spec->task == TASK_COPY_OUT;
	if (copies)
		TRY(root = open_view(collection, VIEW_ROOT, err));
	if (copies && sandbox->ops->open_copy)
		TRY(guest = sandbox->ops->open_copy(sandbox, err));
	json_set_flag(settings, "has_guest", guest >= 0);
	if (reads_workspace(spec)) {
		TRY(view = open_view(collection, VIEW_WORKSPACE, err));
		TRY(source = open_view(collection, VIEW_WORKSPACE_SOURCE, err));
		cJSON *workspace = json_obtain(settings, "workspace");
		json_set(workspace, "hidden", json_new_strings(&context->plan->workspace_hidden));
		json_set_count(workspace, "size", context->plan->scratch_sizes[SCRATCH_WORKSPACE]);
		json_set_count(workspace, "began_us", (uint64_t)spec->files->began_us);
	}
	const int fds[COLLECTOR_FD_END - HELPER_FIRST_OWN_FD] = {
		places[SCRATCH_DOWNLOADS],
		places[SCRATCH_DEBUG],
		spec->task == TASK_LOGIN ? places[SCRATCH_LOGIN] : root,
		spec->ended ? spec->stream : -1,
		view < 0 ? -1 : places[SCRATCH_WORKSPACE],
		view,
		source,
		spec->files->listing,
		guest};
	struct helper_spec helper = {.start = MONITOR_START_COLLECTOR,
	                             .settings = settings,
	                             .fds = fds,
	                             .fd_count = COUNT_OF(fds)};
	TRY(helper_start(context->monitor, &helper, &collection->collector, err));
	return loop_watch(context->loop, collection->collector.channel, on_message, collection,
	                  err);
}

struct collection *collection_start(const struct run_context *context,
                                    const struct collection_spec *spec, struct collected *collected,
                                    struct error *err)
{
	struct collection *collection = mem_alloc(sizeof *collection);
	*collection = (struct collection){.context = context,
	                                  .spec = *spec,
	                                  .collected = collected,
	                                  .collector = CHILD_NONE,
	                                  .channel = channel_make("the collector", collector_rules,
	                                                          collection, context->sink),
	                                  .check = TASK_NONE(context)};
	if (spawn(collection, err) < 0)
		collection_free(&collection);
	return collection;
}

void collection_give_stage(struct collection *collection)
{
	AUTO_CLOSE int stage = open_view(collection, VIEW_STAGE, &collection->collected->failure);
	if (stage < 0)
		helper_signal(collection->context->monitor, &collection->collector, SIGKILL);
	else
		tell(collection, (struct message){COLLECTOR_STAGE}, stage);
}

void collection_free(struct collection **collection)
{
	if (!*collection)
		return;
	loop_forget((*collection)->context->loop, (*collection)->collector.channel);
	end_check(*collection);
	helper_dismiss((*collection)->context->monitor, &(*collection)->collector);
	mem_release(collection);
}

static void wake(void *owner)
{
	(void)owner;
}

int collection_run(const struct run_context *context, const struct collection_spec *spec,
                   struct collected *collected, struct error *err)
{
	const uint64_t *sizes = context->plan->scratch_sizes;
	uint64_t deadline_ms =
		clock_monotonic_ms() + BASE_TIME_MS +
		(sizes[SCRATCH_DOWNLOADS] + sizes[SCRATCH_DEBUG] + sizes[SCRATCH_WORKSPACE]) /
			SLOWEST_BYTES_PER_MS;
	unsigned stops = sink_reported(context->sink)->stops;
	AUTO(timer_free) struct timer *alarm = timer_new(context->loop, wake, NULL);
	AUTO(collection_free)
	struct collection *collection = collection_start(context, spec, collected, err);
	if (!collection)
		return error_result(err);
	while (!collection->has_ended) {
		uint64_t now = clock_monotonic_ms();
		if (sink_reported(context->sink)->stops != stops)
			return error_set(err, ECANCELED,
			                 "collecting the outputs: the run was stopped");
		if (now >= deadline_ms + collection->extra_ms)
			return error_set(err, ETIMEDOUT,
			                 "collecting the outputs: it took too long");
		timer_start(alarm, deadline_ms + collection->extra_ms - now);
		loop_turn(context->loop);
	}
	return collected->failure.code
	               ? error_set(err, collected->failure.code, "%s", collected->failure.text)
	               : 0;
}

void collected_free(struct collected *collected)
{
	buffer_free(&collected->summary);
	mem_release(&collected->verdict);
	json_release(&collected->copy);
}
