#include "base/fd.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "helpers/recorder/calls.h"
#include "helpers/recorder/relay.h"
#include "protocol/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* From Linux 6.6: the asking process and the recorder hand one processor to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
enum { SYNCHRONOUS_WAKE_UP = 1 };

static const struct permit permits[] = {
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_RECV),
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_SEND),
	PERMIT_IF(ioctl, 1, SET_LISTENER_FLAGS),
	PERMIT_IF(ioctl, 1, TCGETS),
	PERMIT_IF(ioctl, 1, FIONREAD),
	PERMIT(process_vm_readv),
	PERMIT_IF(getsockopt, 2, SO_TYPE),
	PERMIT(pipe2),
	PERMIT(pwrite64),
	PERMIT_IF(fcntl, 1, F_SETFL),
	PERMIT_IF(fcntl, 1, F_SETPIPE_SZ),
};

struct recorder {
	cJSON *settings;
	/* The second keeps what it removes from events out of the count. */
	struct redactor of_streams, of_events;
	struct redactor of_data;
	struct log_writer log;
	struct relay input;
	/* The payload's streams, and the recorder's own notices. */
	struct relay outputs[3];
	size_t output_count;
	struct calls calls;
	/* Without "hands_over", its `done` is NULL. Closing `handover_trigger` starts it. */
	struct handover handover;
	int handover_trigger;
	/* The outputs that have the caller's streams, and one more until the command has ended. */
	atomic_size_t holders;
};

static int start_output(struct recorder *recorder, int from, int to, struct error *err)
{
	const cJSON *settings = recorder->settings;
	bool terminal = json_flag(settings, "terminal");
	bool to_terminal = json_count(settings, "to_terminal") >> to & 1;
	bool raw = json_flag(settings, "raw"), session = json_flag(settings, "session");
	enum redaction redaction = raw ? REDACT_NONE : REDACT_ALL;
	if (!raw && (to == STDOUT_FILENO || json_flag(settings, "errors_are_data")))
		redaction = (enum redaction)json_count(settings, "redact_stdout");
	struct relay *relay = &recorder->outputs[recorder->output_count++];
	*relay = (struct relay){.from = from,
	                        .to = to,
	                        .terminal = terminal,
	                        .output = {.lock = PTHREAD_MUTEX_INITIALIZER,
	                                   .full = {&recorder->of_streams},
	                                   .declared = {&recorder->of_data},
	                                   .log = session ? NULL : &recorder->log,
	                                   .redaction = redaction,
	                                   .closes = session,
	                                   .defuses = !raw && !terminal && to_terminal},
	                        .at_terminal = to_terminal,
	                        .handover = recorder->handover.done ? &recorder->handover : NULL};
	if (relay->handover)
		recorder->holders++;
	return relay_start_output(relay, err);
}

/* A notice is dropped if the caller is not reading, so that the payload's calls are still answered.
 */
static int start_notices(struct recorder *recorder, struct error *err)
{
	int ends[2];
	if (pipe2(ends, 0) < 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
		return error_system(err, "the recorder cannot make a pipe");
	recorder->calls.notices = ends[1];
	return start_output(recorder, ends[0], STDERR_FILENO, err);
}

static void report_count(const struct recorder *recorder)
{
	const struct output *out = &recorder->outputs[0].output;
	int64_t replaced = (int64_t)out->hidden_from_caller;
	int64_t kept = (int64_t)out->hidden_from_log - replaced;
	int64_t on_stderr = (int64_t)recorder->outputs[1].output.hidden_from_caller;
	struct message counts = {RECORDER_REDACTED,
	                         {[REDACTED_IN_LOG] = (int64_t)recorder->of_streams.count,
	                          [REDACTED_ON_STDOUT] = replaced,
	                          [REDACTED_BUT_KEPT] = kept > 0 ? kept : 0,
	                          [REDACTED_ON_STDERR] = on_stderr}};
	if (recorder->of_streams.count || replaced || on_stderr)
		report_message(&counts);
}

static void release_caller(void *owner)
{
	struct recorder *recorder = owner;
	if (--recorder->holders)
		return;
	report_count(recorder);
	report_message(&(struct message){RECORDER_STAYS});
}

static int prepare_handover(struct recorder *recorder, struct error *err)
{
	int ends[2];
	if (pipe2(ends, 0) < 0)
		return error_system(err, "the recorder cannot make a pipe");
	recorder->handover = (struct handover){
		.signal = ends[0], .to = RECORDER_LATE, .done = release_caller, .owner = recorder};
	recorder->handover_trigger = ends[1];
	return 0;
}

static int load_redactors(struct recorder *recorder, const cJSON *redaction, struct error *err)
{
	redactor_free(&recorder->of_streams);
	redactor_free(&recorder->of_events);
	redactor_free(&recorder->of_data);
	TRY(redactor_load(&recorder->of_streams, redaction, err));
	TRY(redactor_load(&recorder->of_events, redaction, err));
	return redactor_load_declared(&recorder->of_data, redaction, err);
}

static void take_secrets(struct recorder *recorder, int file)
{
	struct error err;
	AUTO_JSON cJSON *redaction = NULL;
	for (size_t i = 0; i < recorder->output_count; i++)
		pthread_mutex_lock(&recorder->outputs[i].output.lock);
	if (confine_read_json(file, &redaction, &err) < 0 ||
	    load_redactors(recorder, redaction, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	for (size_t i = 0; i < recorder->output_count; i++)
		pthread_mutex_unlock(&recorder->outputs[i].output.lock);
	report_message(&(struct message){RECORDER_SECRETS});
}

static int start(struct recorder *recorder, char **argv, struct error *err)
{
	TRY(confine_self(argv, permits, COUNT_OF(permits), &recorder->settings, err));
	const cJSON *settings = recorder->settings;
	TRY(load_redactors(recorder, json_get(settings, "redact"), err));
	recorder->log =
		log_writer_make(RECORDER_LOG, RECORDER_LOG_TAIL, json_count(settings, "log_size"));
	recorder->calls =
		(struct calls){.programs = {settings, &recorder->of_events}, .notices = -1};
	TRY(calls_read_policy(&recorder->calls, RECORDER_POLICY, err));
	if (json_flag(settings, "hands_over"))
		TRY(prepare_handover(recorder, err));
	TRY(start_output(recorder, RECORDER_OUTPUT, STDOUT_FILENO, err));
	if (json_flag(settings, "separate_errors"))
		TRY(start_output(recorder, RECORDER_ERRORS, STDERR_FILENO, err));
	else if (!json_flag(settings, "explain"))
		close(STDERR_FILENO);
	if (json_flag(settings, "explain"))
		TRY(start_notices(recorder, err));
	recorder->input = (struct relay){
		.from = STDIN_FILENO,
		.to = RECORDER_INPUT,
		.terminal = json_flag(settings, "terminal"),
		.at_terminal = json_count(settings, "to_terminal") >> STDIN_FILENO & 1};
	return relay_start_input(&recorder->input, err);
}

/* Returns when the supervisor has no more to say. */
static void serve(struct recorder *recorder)
{
	struct pollfd sources[] = {{.fd = HELPER_CHANNEL, .events = POLLIN},
	                           {.fd = -1, .events = POLLIN}};
	struct pollfd *listener = &sources[1];
	for (bool finished = false;;) {
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			continue;
		if (listener->revents &&
		    !(listener->revents & POLLIN && calls_answer(&recorder->calls, listener->fd)))
			listener->fd = -1;
		if (finished && listener->fd < 0)
			return;
		if (!sources[0].revents)
			continue;
		struct message message;
		int fd = -1;
		int got = message_receive(HELPER_CHANNEL, &message, &fd, 0);
		if (got < 0)
			_exit(EXIT_REFUSED);
		if (!got)
			return;
		if (message.type == RECORDER_NOTICE) {
			calls_notify(&recorder->calls, message.text);
			continue;
		}
		if (message.type == RECORDER_SECRETS) {
			take_secrets(recorder, fd);
			continue;
		}
		if (message.type == RECORDER_LISTEN) {
			int type;
			recorder->calls.are_relayed = getsockopt(fd, SOL_SOCKET, SO_TYPE, &type,
			                                         &(socklen_t){sizeof type}) == 0;
			ioctl(listener->fd = fd, SET_LISTENER_FLAGS, SYNCHRONOUS_WAKE_UP);
			continue;
		}
		if (!json_flag(recorder->settings, "session") || listener->fd < 0 ||
		    fd_wait(listener->fd, 0, 0) == 0)
			return;
		finished = true;
		recorder->input.abandoned = true;
		fd_close(&recorder->handover_trigger);
		release_caller(recorder);
	}
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err;
	struct recorder recorder = {.handover_trigger = -1, .holders = 1};
	if (start(&recorder, argv, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	serve(&recorder);
	programs_report_rest(&recorder.calls.programs);
	/* If the caller is not reading, the recorder is killed while it waits below. */
	report_count(&recorder);
	close(recorder.calls.notices);
	for (size_t i = 0; i < recorder.output_count; i++)
		relay_finish(&recorder.outputs[i]);
	report_count(&recorder);
	_exit(0);
}
