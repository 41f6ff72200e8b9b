#include "supervisor/frames/filming.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "protocol/camera.h"
#include "supervisor/frames/age.h"
#include "supervisor/run/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_SIZE = 32 * MIB, LAST_FRAMES_MS = 500, MAX_ACTION_LENGTH = 500 };

struct filming {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct child camera;
	struct channel channel;
	/* Where the camera asks for sockets inside. */
	int requests;
	struct reel reel;
	/* How many frames have come, and how many the camera could not pass on. */
	uint64_t taken, lost;
	bool has_seen_action;
	/* The record's file for the frames. */
	int file;
};

static bool is_encrypted(const struct filming *filming)
{
	return filming->context->settings->record_to.count;
}

static const char *file_name(const struct filming *filming)
{
	return is_encrypted(filming) ? RECORD_FRAMES_ENCRYPTED : RECORD_FRAMES;
}

/* A pipe in place of the file would hold up the front. */
static bool take_frame(void *owner, const struct message *message)
{
	struct filming *filming = owner;
	struct stat status;
	int file = filming->channel.carried;
	if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > CAMERA_MAX_FRAME_SIZE)
		return false;
	size_t size = (size_t)status.st_size;
	struct frame frame = {.image = {.data = mem_alloc(size + 1), .length = size},
	                      .is_png = message->number[0],
	                      .time_ms = (uint64_t)clock_realtime_us() / 1000};
	if (pread(file, frame.image.data, size, 0) != status.st_size) {
		buffer_free(&frame.image);
		return false;
	}
	reel_add(&filming->reel, frame, message->number[1]);
	filming->taken++;
	return true;
}

static bool take_loss(void *owner, const struct message *message)
{
	(void)message;
	((struct filming *)owner)->lost++;
	return true;
}

void filming_note_action(struct sink *sink, const char *text)
{
	cJSON *fields = cJSON_CreateObject();
	AUTO_FREE char *shown = mem_format("%.*s%s", MAX_ACTION_LENGTH, text,
	                                   strlen(text) > MAX_ACTION_LENGTH ? "..." : "");
	json_set_text(fields, "text", shown);
	sink_event(sink, "action", fields);
}

static bool take_action(void *owner, const struct message *message)
{
	struct filming *filming = owner;
	filming->has_seen_action = true;
	filming_note_action(filming->context->sink, message->text);
	return true;
}

enum { PHASES_FILMED = PHASES_SUPERVISED | PHASE_COLLECTING };

static const struct channel_rule camera_rules[] = {
	{CAMERA_FRAME, take_frame, PHASES_FILMED, .times = CHANNEL_ANY_NUMBER, .carries_fd = true},
	{CAMERA_ACTION, take_action, PHASES_FILMED, .times = CHANNEL_ANY_NUMBER},
	{CAMERA_FRAME_LOST, take_loss, PHASES_FILMED, .times = CHANNEL_ANY_NUMBER},
	{0},
};

static void close_requests(struct filming *filming)
{
	if (filming->requests < 0)
		return;
	loop_forget(filming->context->loop, filming->requests);
	/* Closing is not enough: a process that the monitor has just forked may have a copy. */
	shutdown(filming->requests, SHUT_RDWR);
	fd_close(&filming->requests);
}

/* A reply with no socket makes the camera try again. */
static void on_socket_wanted(void *owner, int requests)
{
	struct filming *filming = owner;
	struct sandbox *sandbox = lifecycle_sandbox(filming->lifecycle);
	struct message request;
	int got = message_receive(requests, &request, NULL, MSG_DONTWAIT);
	if (got == -EAGAIN)
		return;
	AUTO_CLOSE int fd = got > 0 && sandbox
	                            ? sandbox->ops->connect(sandbox, AF_INET, &(struct error){0})
	                            : -1;
	if (got <= 0 || !sandbox || message_send(requests, &(struct message){RELAY_SOCKET}, fd) < 0)
		close_requests(filming);
}

static struct child_end reap_camera(struct filming *filming)
{
	const struct run_context *context = filming->context;
	loop_forget(context->loop, filming->camera.pidfd);
	loop_forget(context->loop, filming->camera.channel);
	struct child_end end = helper_reap(context->monitor, &filming->camera);
	channel_serve(&filming->channel, filming->camera.channel, SIZE_MAX);
	return end;
}

static void on_camera_end(void *owner, int pidfd)
{
	(void)pidfd;
	struct filming *filming = owner;
	struct child_end end = reap_camera(filming);
	if (end.status || lifecycle_sandbox(filming->lifecycle))
		sink_fail_by_death(filming->context->sink, "the camera", end);
}

static int start_camera(struct filming *filming, struct error *err)
{
	const struct run_context *context = filming->context;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	json_set_count(settings, "source", context->plan->camera);
	int pair[2];
	TRY(message_pair(pair, err));
	filming->requests = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	struct helper_spec spec = {
		.start = MONITOR_START_CAMERA, .settings = settings, .fds = &theirs, .fd_count = 1};
	TRY(helper_start(context->monitor, &spec, &filming->camera, err));
	TRY(loop_watch(context->loop, filming->camera.pidfd, on_camera_end, filming, err));
	TRY(channel_watch(&filming->channel, context->loop, filming->camera.channel, err));
	return loop_watch(context->loop, filming->requests, on_socket_wanted, filming, err);
}

void filming_start(struct filming *filming)
{
	struct error err;
	if (filming->context->plan->camera && start_camera(filming, &err) < 0)
		sink_fail(filming->context->sink, err.text);
}

void filming_end(struct filming *filming)
{
	if (!filming->camera.pid)
		return;
	close_requests(filming);
	int channel = filming->camera.channel;
	for (uint64_t end = clock_monotonic_ms() + LAST_FRAMES_MS, now;
	     (now = clock_monotonic_ms()) < end;)
		if (fd_wait(channel, POLLIN, (int)(end - now)) < 0 ||
		    !channel_serve(&filming->channel, channel, 1))
			break;
	reap_camera(filming);
}

int filming_check(const struct filming *filming, struct error *err)
{
	const struct run_context *context = filming->context;
	if (context->plan->camera && is_encrypted(filming) &&
	    age_check(&context->settings->record_to, err) < 0)
		return error_context(err, "--record-to");
	return 0;
}

int filming_open_file(struct filming *filming, const struct record *record, struct error *err)
{
	if (!filming->context->plan->camera)
		return 0;
	filming->file = openat(record->dir, file_name(filming),
	                       O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	return filming->file < 0
	               ? error_system(err, "cannot make %s/%s", record->path, file_name(filming))
	               : 0;
}

static int write_frames(const struct filming *filming, struct error *err)
{
	if (is_encrypted(filming))
		return age_encrypt(&filming->reel, &filming->context->settings->record_to,
		                   filming->file, err);
	return reel_write(&filming->reel, filming->file) < 0
	               ? error_system(err, "cannot write " RECORD_FRAMES)
	               : 0;
}

static void remark_on_frames(const struct filming *filming)
{
	struct sink *sink = filming->context->sink;
	const struct reel *reel = &filming->reel;
	if (reel->count)
		sink_remark(sink, "kept %zu frame%s", reel->count, reel->count == 1 ? "" : "s");
	else if (filming->has_seen_action)
		sink_warn(sink, "the browser closed before a frame could be recorded");
	else if (filming->context->plan->camera == CAMERA_PAGES && !filming->context->settings->cdp)
		sink_warn(sink, "no frame was recorded (give --display, or start the browser with "
		                "\"--remote-debugging-port=$PADDOCK_RECORD_PORT\")");
	else if (filming->context->plan->camera == CAMERA_AGENT)
		sink_remark(sink, "the agent sent no frame to record");
	else
		sink_remark(sink, "the browser showed nothing to record");
	if (reel->dropped)
		sink_warn(sink,
		          "the oldest %lu frames were dropped, to keep within %s (--record-size)",
		          reel->dropped, units_size_text(reel->max_size).text);
	if (filming->lost)
		sink_warn(sink, "%lu frames were too large or malformed, and are lost",
		          filming->lost);
}

void filming_store(struct filming *filming, const struct record *record)
{
	struct error err;
	const struct run_context *context = filming->context;
	if (filming->file < 0)
		return;
	bool is_wanted = strcmp(context->settings->record, "always") == 0 ||
	                 sink_reported(context->sink)->ending.exit_code;
	bool is_kept = is_wanted && filming->reel.count;
	if (is_kept && write_frames(filming, &err) < 0) {
		sink_warn(context->sink, "the frames are lost: %s", err.text);
		is_kept = false;
	} else if (is_wanted && lifecycle_outcome(filming->lifecycle)->started) {
		remark_on_frames(filming);
	}
	enum record_file file =
		is_encrypted(filming) ? RECORD_FILE_FRAMES_ENCRYPTED : RECORD_FILE_FRAMES;
	if (!is_kept && record_remove_file(record, file, &err) < 0)
		sink_warn(context->sink, "%s", err.text);
	cJSON *recording = json_set(sink_result(context->sink), "recording", cJSON_CreateObject());
	json_set_text(recording, "file", is_kept ? file_name(filming) : "");
	json_set_count(recording, "frames", is_kept ? filming->reel.count : 0);
	json_set_count(recording, "dropped", is_kept ? filming->reel.dropped + filming->lost : 0);
}

uint64_t filming_count_shown(const struct filming *filming)
{
	return is_encrypted(filming) || !filming->reel.count ? 0 : filming->taken;
}

int filming_open_newest(const struct filming *filming, struct error *err)
{
	if (!filming_count_shown(filming))
		return error_set(err, ENOENT, "the run has no frame that may be shown");
	const struct buffer *image = &filming->reel.items[filming->reel.count - 1].image;
	int fd = fd_from_memory(image->data, image->length);
	return fd < 0 ? error_system(err, "cannot pass the frame on") : fd;
}

struct filming *filming_new(const struct run_context *context, struct lifecycle *lifecycle)
{
	struct filming *filming = mem_alloc(sizeof *filming);
	uint64_t size = context->settings->record_size;
	*filming = (struct filming){
		.context = context,
		.lifecycle = lifecycle,
		.camera = CHILD_NONE,
		.channel = channel_make("the camera", camera_rules, filming, context->sink),
		.requests = -1,
		.reel.max_size = size ? size : DEFAULT_SIZE,
		.file = -1};
	return filming;
}

void filming_free(struct filming **freed)
{
	struct filming *filming = *freed;
	if (!filming)
		return;
	filming_end(filming);
	close_requests(filming);
	child_close(&filming->camera);
	reel_free(&filming->reel);
	fd_close(&filming->file);
	mem_release(freed);
}
