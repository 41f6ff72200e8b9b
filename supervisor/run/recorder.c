#include "supervisor/run/recorder.h"

#include "base/fd.h"
#include "base/json_pack.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHROMIUM_ADVICE \
	"the browser was started with --no-sandbox (in Playwright, launch it with " \
	"chromiumSandbox: true, or in Python with chromium_sandbox=True)"
#define FIREFOX_ADVICE \
	"Firefox ran without the namespaces of its own sandbox, which the seccomp policy denies " \
	"(--seccomp browser allows them)"

struct recorder {
	const struct run_context *context;
	const struct recorder_hooks *hooks;
	void *owner;
	struct child child;
	struct channel channel;
	struct redaction_counts counts;
	/* How many of the run's secrets it has. A browser's new cookies add to those. */
	size_t secret_count;
	bool is_suspended;
	/* It has been sent RECORDER_SECRETS, and has not replied. */
	bool lacks_secrets;
	/* It has sent RECORDER_DONE, and its owner has not been told yet. */
	bool is_done;
};

static bool take_failure(void *owner, const struct message *message)
{
	const struct recorder *recorder = owner;
	recorder->hooks->failed(recorder->owner, message->text);
	return true;
}

static bool take_stays(void *owner, const struct message *message)
{
	(void)message;
	const struct recorder *recorder = owner;
	if (recorder->hooks->stays)
		recorder->hooks->stays(recorder->owner);
	return recorder->hooks->stays;
}

static bool take_program(void *owner, const struct message *message)
{
	const struct recorder *recorder = owner;
	cJSON *fields = NULL;
	if (json_parse(message->text, &fields, &(struct error){0}) < 0)
		return false;
	sink_event(recorder->context->sink, "exec", fields);
	return true;
}

static bool take_browser(void *owner, const struct message *message)
{
	const struct run_context *context = ((struct recorder *)owner)->context;
	cJSON *result = sink_result(context->sink);
	bool sandboxed = message->number[0], is_firefox = message->number[1];
	if (strcmp(json_text(result, "browser_sandbox", ""), "off") == 0)
		return true;
	if (!sandboxed)
		sink_remark(context->sink, "%s", is_firefox ? FIREFOX_ADVICE : CHROMIUM_ADVICE);
	json_set_text(result, "browser_sandbox", sandboxed ? "on" : "off");
	if (!sandboxed && context->settings->require_browser_sandbox)
		sink_fail(context->sink, "the profile has require_browser_sandbox");
	return true;
}

static bool take_log_full(void *owner, const struct message *message)
{
	(void)message;
	const struct recorder *recorder = owner;
	sink_hit_limit(recorder->context->sink, LIMIT_LOG);
	return true;
}

static bool take_unread(void *owner, const struct message *message)
{
	(void)message;
	const struct recorder *recorder = owner;
	recorder->hooks->unread(recorder->owner);
	return true;
}

static bool take_unreported(void *owner, const struct message *message)
{
	const struct recorder *recorder = owner;
	sink_count_dropped(recorder->context->sink, "exec", (uint32_t)message->number[0]);
	return true;
}

static bool take_redacted(void *owner, const struct message *message)
{
	struct recorder *recorder = owner;
	recorder->counts = (struct redaction_counts){
		.in_log = (uint32_t)message->number[REDACTED_IN_LOG],
		.on_stdout = (uint32_t)message->number[REDACTED_ON_STDOUT],
		.kept = (uint32_t)message->number[REDACTED_BUT_KEPT],
		.on_stderr = (uint32_t)message->number[REDACTED_ON_STDERR]};
	return true;
}

static bool take_secrets_known(void *owner, const struct message *message)
{
	(void)message;
	((struct recorder *)owner)->lacks_secrets = false;
	return true;
}

static bool take_done(void *owner, const struct message *message)
{
	(void)message;
	struct recorder *recorder = owner;
	return recorder->is_done = recorder->hooks->done;
}

/* The recorder of a `paddock exec` is heard out while the run is COLLECTING. Each of a recorder's
 * threads can fail, or find that nobody reads. */
enum { PHASES_RECORDED = PHASES_SUPERVISED | PHASE_COLLECTING, THREADS = 5 };

static const struct channel_rule recorder_rules[] = {
	{RECORDER_PROGRAM, take_program, PHASES_RECORDED, .times = HELPER_MAX_EVENTS},
	{RECORDER_BROWSER, take_browser, PHASES_RECORDED, .times = 2},
	{RECORDER_LOG_FULL, take_log_full, PHASES_RECORDED, .times = 1},
	{RECORDER_UNREAD, take_unread, PHASES_RECORDED, .times = THREADS},
	{RECORDER_STAYS, take_stays, PHASES_RECORDED, .times = 1},
	{RECORDER_UNREPORTED, take_unreported, PHASES_RECORDED, .times = 1},
	{RECORDER_REDACTED, take_redacted, PHASES_RECORDED, .times = 3},
	{RECORDER_SECRETS, take_secrets_known, PHASES_RECORDED, .times = 1},
	{RECORDER_DONE, take_done, PHASES_RECORDED, .times = 1},
	{MESSAGE_FAILED, take_failure, PHASES_RECORDED, .times = THREADS},
	{0},
};

static void stop_watching(const struct recorder *recorder)
{
	loop_forget(recorder->context->loop, recorder->child.channel);
	loop_forget(recorder->context->loop, recorder->child.pidfd);
}

static void on_end(void *owner, int pidfd)
{
	(void)pidfd;
	struct recorder *recorder = owner;
	stop_watching(recorder);
	struct child_end end = helper_reap(recorder->context->monitor, &recorder->child);
	channel_serve(&recorder->channel, recorder->child.channel, SIZE_MAX);
	recorder->hooks->ended(recorder->owner, end);
}

/* Returns false if the recorder has no more to say to this owner, and may be gone. */
static bool hear(struct recorder *recorder, size_t max)
{
	if (!channel_serve(&recorder->channel, recorder->child.channel, max))
		loop_forget(recorder->context->loop, recorder->child.channel);
	if (!recorder->is_done)
		return true;
	recorder->is_done = false;
	recorder->hooks->done(recorder->owner);
	return false;
}

static void on_message(void *owner, int fd)
{
	(void)fd;
	hear(owner, CHANNEL_MESSAGES_PER_TURN);
}

void recorder_change_owner(struct recorder *recorder, const struct recorder_hooks *hooks,
                           void *owner)
{
	recorder->hooks = hooks;
	recorder->owner = owner;
	recorder->counts = (struct redaction_counts){0};
	recorder->channel =
		channel_make("the recorder", recorder_rules, recorder, recorder->context->sink);
}

struct recorder *recorder_new(const struct run_context *context, const struct recorder_hooks *hooks,
                              void *owner)
{
	struct recorder *recorder = mem_alloc(sizeof *recorder);
	*recorder = (struct recorder){.context = context, .child = CHILD_NONE};
	recorder_change_owner(recorder, hooks, owner);
	return recorder;
}

void recorder_free(struct recorder **recorder)
{
	if (!*recorder)
		return;
	stop_watching(*recorder);
	helper_dismiss((*recorder)->context->monitor, &(*recorder)->child);
	mem_release(recorder);
}

static cJSON *make_settings(const struct run_context *context, const struct recording *recording)
{
	const struct streams *streams = recording->streams;
	bool is_session = recording->log < 0;
	unsigned to_terminal = 0;
	for (unsigned i = 0; i < COUNT_OF(streams->caller); i++)
		if (isatty(streams->caller[i]))
			to_terminal |= 1U << i;
	cJSON *settings = cJSON_CreateObject();
	json_set(settings, "command", json_new_strings(recording->command));
	json_set_flag(settings, "require_browser_sandbox",
	              context->settings->require_browser_sandbox);
	json_set_flag(settings, "session", is_session);
	json_set_flag(settings, "hands_over", recording->late >= 0);
	json_set_count(settings, "log_size", context->settings->limits.log);
	json_set_count(settings, "redact_stdout", recording->redaction);
	json_set_flag(settings, "errors_are_data", recording->errors_are_data);
	json_set_text(settings, "browser", context->plan->browser ? context->plan->browser : "");
	json_set_flag(settings, "terminal", streams->terminal >= 0);
	json_set_flag(settings, "has_input",
	              streams->caller[STDIN_FILENO] >= 0 || streams->terminal >= 0);
	json_set_flag(settings, "raw", recording->raw);
	json_set_flag(settings, "explain", context->options->explain && !is_session);
	json_set_flag(settings, "separate_errors", streams->ends[STDERR_FILENO] >= 0);
	json_set_count(settings, "to_terminal", to_terminal);
	return settings;
}

static size_t count_secrets(const struct run_context *context)
{
	return json_length(json_get(context->redaction, "values"));
}

static int start_process(struct recorder *recorder, cJSON *settings,
                         const struct recording *recording, struct error *err)
{
	const struct run_context *context = recorder->context;
	const struct filter *filter = &context->plan->sandbox.filter;
	AUTO_CLOSE int policy = fd_from_memory(filter->code, filter->length * sizeof *filter->code);
	if (policy < 0)
		return error_system(err, "cannot pass the seccomp filter to the recorder");
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	recorder->secret_count = count_secrets(context);
	const int *ends = recording->streams->ends;
	const int fds[RECORDER_FD_END - HELPER_FIRST_OWN_FD] = {
		ends[0],        ends[1], ends[2], policy, recording->log, recording->log_tail,
		recording->late};
	struct helper_spec spec = {.start = MONITOR_START_RECORDER,
	                           .settings = settings,
	                           .streams = recording->streams->caller,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	TRY(helper_start(context->monitor, &spec, &recorder->child, err));
	TRY(loop_watch(context->loop, recorder->child.channel, on_message, recorder, err));
	return loop_watch(context->loop, recorder->child.pidfd, on_end, recorder, err);
}

int recorder_start_waiting(struct recorder *recorder, struct error *err)
{
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	struct recording nothing = {
		.streams = &STREAMS_NONE, .log = -1, .log_tail = -1, .late = -1};
	return start_process(recorder, settings, &nothing, err);
}

static int send_next(struct recorder *recorder, cJSON *settings, const struct recording *recording)
{
	AUTO_PACK struct pack pack = {0};
	struct streams *streams = recording->streams;
	json_pack(&pack, &settings);
	for (size_t i = 0; i < COUNT_OF(streams->caller); i++) {
		pack_fd(&pack, &streams->caller[i]);
		pack_fd(&pack, &streams->ends[i]);
	}
	pack_fd(&pack, &(int){recording->late});
	TRY(message_post(recorder->child.channel, RECORDER_NEXT, 0, ""));
	return pack_send(recorder->child.channel, &pack);
}

/* The monitor allows for a file in memory only when it starts a recorder. It also opens /dev/null
 * for a missing output. */
static bool needs_new_process(const struct streams *streams)
{
	struct stat status;
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		if (fstat(streams->caller[stream], &status) < 0 || S_ISREG(status.st_mode))
			return true;
	return streams->terminal >= 0;
}

int recorder_start(struct recorder *recorder, const struct recording *recording, struct error *err)
{
	AUTO_JSON cJSON *settings = make_settings(recorder->context, recording);
	/* A waiting recorder may have died, or the command may be too long for its channel. */
	if (!recorder->child.pid || needs_new_process(recording->streams) ||
	    recorder->secret_count != count_secrets(recorder->context) ||
	    send_next(recorder, settings, recording) < 0) {
		stop_watching(recorder);
		helper_dismiss(recorder->context->monitor, &recorder->child);
		TRY(start_process(recorder, settings, recording, err));
	}
	streams_hand_over(recording->streams);
	return 0;
}

struct channel *recorder_channel(struct recorder *recorder)
{
	return &recorder->channel;
}

bool recorder_is_alive(const struct recorder *recorder)
{
	return recorder->child.pid;
}

struct redaction_counts recorder_counts(const struct recorder *recorder)
{
	return recorder->counts;
}

void recorder_tell(struct recorder *recorder, enum recorder_message type, int fd)
{
	helper_tell(recorder->context->monitor, &recorder->child, &(struct message){type}, fd);
}

int recorder_send_secrets(struct recorder *recorder, struct error *err)
{
	AUTO_CLOSE int file = json_to_fd(recorder->context->redaction);
	if (file < 0)
		return error_system(err, "cannot pass the secrets to a recorder");
	recorder->lacks_secrets = true;
	recorder->secret_count = count_secrets(recorder->context);
	recorder_tell(recorder, RECORDER_SECRETS, file);
	return 0;
}

bool recorder_lacks_secrets(const struct recorder *recorder)
{
	return recorder->lacks_secrets && recorder->child.pid;
}

void recorder_show(struct recorder *recorder, const char *line)
{
	int channel = recorder->child.channel;
	if (recorder->child.pid && !recorder->is_suspended && fd_wait(channel, POLLOUT, 0) == 0)
		message_post(channel, RECORDER_NOTICE, 0, line);
}

void recorder_suspend(struct recorder *recorder, bool suspended)
{
	recorder->is_suspended = suspended;
	helper_signal(recorder->context->monitor, &recorder->child, suspended ? SIGSTOP : SIGCONT);
}

void recorder_kill(struct recorder *recorder)
{
	helper_signal(recorder->context->monitor, &recorder->child, SIGKILL);
}

void recorder_await_end(struct recorder *recorder, int timeout_ms)
{
	while (recorder->child.pid && fd_wait(recorder->child.channel, POLLIN, timeout_ms) == 0) {
		if (fd_wait(recorder->child.channel, 0, 0) == 0) {
			on_end(recorder, recorder->child.pidfd);
			return;
		}
		if (!hear(recorder, 1))
			return;
	}
}
