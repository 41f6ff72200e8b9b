#include "supervisor/frames/capture.h"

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

struct capture {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct child camera;
	struct channel channel;
	/* Where the camera asks for sockets inside. */
	int requests;
	struct frame_list frames;
	/* How many frames have come, and how many the camera could not pass on. */
	uint64_t taken, lost;
	bool has_seen_action;
	/* The record's file for the frames. */
	int file;
};

static bool is_encrypted(const struct capture *capture)
{
	return capture->context->settings->record_to.count;
}

static const char *file_name(const struct capture *capture)
{
	return is_encrypted(capture) ? RECORD_FRAMES_ENCRYPTED : RECORD_FRAMES;
}

/* A pipe in place of the file would hold up the front. */
static bool take_frame(void *owner, const struct message *message)
{
	struct capture *capture = owner;
	struct stat status;
	int file = capture->channel.carried;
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
	frame_list_add(&capture->frames, frame, message->number[1]);
	capture->taken++;
	return true;
}

static bool take_loss(void *owner, const struct message *message)
{
	(void)message;
	((struct capture *)owner)->lost++;
	return true;
}

void capture_note_action(struct sink *sink, const char *text)
{
	cJSON *fields = cJSON_CreateObject();
	AUTO_FREE char *shown = mem_format("%.*s%s", MAX_ACTION_LENGTH, text,
	                                   strlen(text) > MAX_ACTION_LENGTH ? "..." : "");
	json_set_text(fields, "text", shown);
	sink_event(sink, "action", fields);
}

static bool take_action(void *owner, const struct message *message)
{
	struct capture *capture = owner;
	capture->has_seen_action = true;
	capture_note_action(capture->context->sink, message->text);
	return true;
}

enum { PHASES_CAPTURED = PHASES_SUPERVISED | PHASE_COLLECTING };

static const struct channel_rule camera_rules[] = {
	{CAMERA_FRAME, take_frame, PHASES_CAPTURED, .times = CHANNEL_ANY_NUMBER,
         .carries_fd = true},
	{CAMERA_ACTION, take_action, PHASES_CAPTURED, .times = CHANNEL_ANY_NUMBER},
	{CAMERA_FRAME_LOST, take_loss, PHASES_CAPTURED, .times = CHANNEL_ANY_NUMBER},
	{0},
};

static void close_requests(struct capture *capture)
{
	if (capture->requests < 0)
		return;
	loop_forget(capture->context->loop, capture->requests);
	/* Closing is not enough: a process that the monitor has just forked may have a copy. */
	shutdown(capture->requests, SHUT_RDWR);
	fd_close(&capture->requests);
}

/* A reply with no socket makes the camera try again. */
static void on_socket_wanted(void *owner, int requests)
{
	struct capture *capture = owner;
	struct sandbox *sandbox = lifecycle_sandbox(capture->lifecycle);
	struct message request;
	int got = message_receive(requests, &request, NULL, MSG_DONTWAIT);
	if (got == -EAGAIN)
		return;
	AUTO_CLOSE int fd = got > 0 && sandbox
	                            ? sandbox->ops->connect(sandbox, AF_INET, &(struct error){0})
	                            : -1;
	if (got <= 0 || !sandbox || message_send(requests, &(struct message){RELAY_SOCKET}, fd) < 0)
		close_requests(capture);
}

static struct child_end reap_camera(struct capture *capture)
{
	const struct run_context *context = capture->context;
	loop_forget(context->loop, capture->camera.pidfd);
	loop_forget(context->loop, capture->camera.channel);
	struct child_end end = helper_reap(context->monitor, &capture->camera);
	channel_serve(&capture->channel, capture->camera.channel, SIZE_MAX);
	return end;
}

static void on_camera_end(void *owner, int pidfd)
{
	(void)pidfd;
	struct capture *capture = owner;
	struct child_end end = reap_camera(capture);
	if (end.status || lifecycle_sandbox(capture->lifecycle))
		sink_fail_by_death(capture->context->sink, "the camera", end);
}

static int start_camera(struct capture *capture, struct error *err)
{
	const struct run_context *context = capture->context;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	json_set_count(settings, "source", context->plan->camera);
	int pair[2];
	TRY(message_pair(pair, err));
	capture->requests = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	struct helper_spec spec = {
		.start = MONITOR_START_CAMERA, .settings = settings, .fds = &theirs, .fd_count = 1};
	TRY(helper_start(context->monitor, &spec, &capture->camera, err));
	TRY(loop_watch(context->loop, capture->camera.pidfd, on_camera_end, capture, err));
	TRY(channel_watch(&capture->channel, context->loop, capture->camera.channel, err));
	return loop_watch(context->loop, capture->requests, on_socket_wanted, capture, err);
}

void capture_start(struct capture *capture)
{
	struct error err;
	if (capture->context->plan->camera && start_camera(capture, &err) < 0)
		sink_fail(capture->context->sink, err.text);
}

void capture_end(struct capture *capture)
{
	if (!capture->camera.pid)
		return;
	close_requests(capture);
	int channel = capture->camera.channel;
	for (uint64_t end = clock_monotonic_ms() + LAST_FRAMES_MS, now;
	     (now = clock_monotonic_ms()) < end;)
		if (fd_wait(channel, POLLIN, (int)(end - now)) < 0 ||
		    !channel_serve(&capture->channel, channel, 1))
			break;
	reap_camera(capture);
}

int capture_check(const struct capture *capture, struct error *err)
{
	const struct run_context *context = capture->context;
	if (context->plan->camera && is_encrypted(capture) &&
	    age_check(&context->settings->record_to, err) < 0)
		return error_context(err, "--record-to");
	return 0;
}

int capture_open_file(struct capture *capture, struct record *record, struct error *err)
{
	if (capture->context->plan->camera)
		TRY(capture->file =
		            record_open_file(record, file_name(capture), O_WRONLY | O_TRUNC, err));
	return 0;
}

static int write_frames(const struct capture *capture, struct error *err)
{
	if (is_encrypted(capture))
		return age_encrypt(&capture->frames, &capture->context->settings->record_to,
		                   capture->file, err);
	return frame_list_write(&capture->frames, capture->file) < 0
	               ? error_system(err, "cannot write " RECORD_FRAMES)
	               : 0;
}

static void remark_on_frames(const struct capture *capture)
{
	struct sink *sink = capture->context->sink;
	const struct frame_list *frames = &capture->frames;
	if (frames->count)
		sink_remark(sink, "kept %zu frame%s", frames->count, frames->count == 1 ? "" : "s");
	else if (capture->has_seen_action)
		sink_warn(sink, "the browser closed before a frame could be recorded");
	else if (capture->context->plan->camera == CAMERA_PAGES && !capture->context->settings->cdp)
		sink_warn(sink, "no frame was recorded (give --display, or start the browser with "
		                "\"--remote-debugging-port=$PADDOCK_RECORD_PORT\")");
	else if (capture->context->plan->camera == CAMERA_AGENT)
		sink_remark(sink, "the agent sent no frame to record");
	else
		sink_remark(sink, "the browser showed nothing to record");
	if (frames->dropped)
		sink_warn(sink,
		          "the oldest %lu frames were dropped, to keep within %s (--record-size)",
		          frames->dropped, units_size_text(frames->max_size).text);
	if (capture->lost)
		sink_warn(sink, "%lu frames were too large or malformed, and are lost",
		          capture->lost);
}

void capture_store(struct capture *capture, const struct record *record)
{
	struct error err;
	const struct run_context *context = capture->context;
	if (capture->file < 0)
		return;
	bool is_wanted = strcmp(context->settings->record, "always") == 0 ||
	                 sink_reported(context->sink)->ending.exit_code;
	bool is_kept = is_wanted && capture->frames.count;
	if (is_kept && write_frames(capture, &err) < 0) {
		sink_warn(context->sink, "the frames are lost: %s", err.text);
		is_kept = false;
	} else if (is_wanted && lifecycle_outcome(capture->lifecycle)->started) {
		remark_on_frames(capture);
	}
	enum record_file file =
		is_encrypted(capture) ? RECORD_FILE_FRAMES_ENCRYPTED : RECORD_FILE_FRAMES;
	if (!is_kept && record_remove_file(record, file, &err) < 0)
		sink_warn(context->sink, "%s", err.text);
	cJSON *recording = json_set(sink_result(context->sink), "recording", cJSON_CreateObject());
	json_set_text(recording, "file", is_kept ? file_name(capture) : "");
	json_set_count(recording, "frames", is_kept ? capture->frames.count : 0);
	json_set_count(recording, "dropped", is_kept ? capture->frames.dropped + capture->lost : 0);
}

uint64_t capture_count_shown(const struct capture *capture)
{
	return is_encrypted(capture) || !capture->frames.count ? 0 : capture->taken;
}

int capture_open_newest(const struct capture *capture, struct error *err)
{
	if (!capture_count_shown(capture))
		return error_set(err, ENOENT, "the run has no frame that may be shown");
	const struct buffer *image = &capture->frames.items[capture->frames.count - 1].image;
	int fd = fd_from_memory(image->data, image->length);
	return fd < 0 ? error_system(err, "cannot pass the frame on") : fd;
}

struct capture *capture_new(const struct run_context *context, struct lifecycle *lifecycle)
{
	struct capture *capture = mem_alloc(sizeof *capture);
	uint64_t size = context->settings->record_size;
	*capture = (struct capture){
		.context = context,
		.lifecycle = lifecycle,
		.camera = CHILD_NONE,
		.channel = channel_make("the camera", camera_rules, capture, context->sink),
		.requests = -1,
		.frames.max_size = size ? size : DEFAULT_SIZE,
		.file = -1};
	return capture;
}

void capture_free(struct capture **freed)
{
	struct capture *capture = *freed;
	if (!capture)
		return;
	capture_end(capture);
	close_requests(capture);
	child_close(&capture->camera);
	frame_list_free(&capture->frames);
	fd_close(&capture->file);
	mem_release(freed);
}
