#include "helpers/recorder/recording.h"

#include "base/fd.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "helpers/recorder/relay.h"
#include "protocol/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

struct recording {
	struct recorder *recorder;
	struct command command;
	struct log_writer log;
	struct relay input;
	bool has_input;
	/* The payload's streams, and the recorder's own notices. */
	struct relay outputs[3];
	size_t output_count;
	struct calls calls;
	int listener;
	/* Without "hands_over", its `done` is NULL. Closing `handover_trigger` starts it. */
	struct handover handover;
	int handover_trigger;
	/* The outputs that have the caller's streams, and one more until the command has ended. */
	atomic_size_t holders;
};

int recorder_load_secrets(struct recorder *recorder, const cJSON *redaction, struct error *err)
{
	redactor_free(&recorder->of_streams);
	redactor_free(&recorder->of_events);
	redactor_free(&recorder->of_data);
	TRY(redactor_load(&recorder->of_streams, redaction, err));
	TRY(redactor_load(&recorder->of_events, redaction, err));
	return redactor_load_declared(&recorder->of_data, redaction, err);
}

void recorder_take_secrets(struct recorder *recorder, int file)
{
	struct error err;
	AUTO_JSON cJSON *redaction = NULL;
	if (confine_read_json(file, &redaction, &err) < 0 ||
	    recorder_load_secrets(recorder, redaction, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	report_message(&(struct message){RECORDER_SECRETS});
}

static int start_output(struct recording *recording, int from, int stream, struct error *err)
{
	const cJSON *settings = recording->command.settings;
	bool terminal = json_flag(settings, "terminal");
	bool to_terminal = json_count(settings, "to_terminal") >> stream & 1;
	bool raw = json_flag(settings, "raw"), session = json_flag(settings, "session");
	enum redaction redaction = raw ? REDACT_NONE : REDACT_ALL;
	if (!raw && (stream == STDOUT_FILENO || json_flag(settings, "errors_are_data")))
		redaction = (enum redaction)json_count(settings, "redact_stdout");
	struct relay *relay = &recording->outputs[recording->output_count++];
	*relay = (struct relay){.from = from,
	                        .to = recording->command.caller[stream],
	                        .is_for_errors = stream == STDERR_FILENO,
	                        .terminal = terminal,
	                        .output = {.lock = PTHREAD_MUTEX_INITIALIZER,
	                                   .full = {&recording->recorder->of_streams},
	                                   .declared = {&recording->recorder->of_data},
	                                   .log = session ? NULL : &recording->log,
	                                   .redaction = redaction,
	                                   .closes = session,
	                                   .defuses = !raw && !terminal && to_terminal},
	                        .at_terminal = to_terminal,
	                        .handover = recording->handover.done ? &recording->handover : NULL};
	if (relay->handover)
		recording->holders++;
	return relay_start_output(relay, err);
}

/* A notice is dropped if the caller is not reading, so that the payload's calls are still answered.
 */
static int start_notices(struct recording *recording, struct error *err)
{
	int ends[2];
	if (pipe2(ends, 0) < 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
		return error_system(err, "the recorder cannot make a pipe");
	recording->calls.notices = ends[1];
	return start_output(recording, ends[0], STDERR_FILENO, err);
}

static int start_input(struct recording *recording, struct error *err)
{
	struct command *command = &recording->command;
	recording->has_input = json_flag(command->settings, "has_input");
	if (!recording->has_input) {
		fd_close(&command->ends[STDIN_FILENO]);
		return 0;
	}
	recording->input = (struct relay){
		.from = command->caller[STDIN_FILENO],
		.to = command->ends[STDIN_FILENO],
		.terminal = json_flag(command->settings, "terminal"),
		.at_terminal = json_count(command->settings, "to_terminal") >> STDIN_FILENO & 1};
	return relay_start_input(&recording->input, err);
}

static void report_count(const struct recording *recording)
{
	const struct output *out = &recording->outputs[0].output;
	int64_t in_all = (int64_t)recording->recorder->of_streams.count;
	int64_t replaced = (int64_t)out->hidden_from_caller;
	int64_t kept = (int64_t)out->hidden_from_log - replaced;
	int64_t on_stderr = (int64_t)recording->outputs[1].output.hidden_from_caller;
	struct message counts = {RECORDER_REDACTED,
	                         {[REDACTED_IN_LOG] = in_all,
	                          [REDACTED_ON_STDOUT] = replaced,
	                          [REDACTED_BUT_KEPT] = kept > 0 ? kept : 0,
	                          [REDACTED_ON_STDERR] = on_stderr}};
	if (in_all || replaced || on_stderr)
		report_message(&counts);
}

static void release_caller(void *owner)
{
	struct recording *recording = owner;
	if (--recording->holders)
		return;
	report_count(recording);
	report_message(&(struct message){RECORDER_STAYS});
}

static int prepare_handover(struct recording *recording, struct error *err)
{
	int ends[2];
	if (pipe2(ends, 0) < 0)
		return error_system(err, "the recorder cannot make a pipe");
	recording->handover = (struct handover){.signal = ends[0],
	                                        .to = recording->command.late,
	                                        .done = release_caller,
	                                        .owner = recording};
	recording->handover_trigger = ends[1];
	return 0;
}

static int start(struct recording *recording, struct error *err)
{
	struct recorder *recorder = recording->recorder;
	struct command *command = &recording->command;
	const cJSON *settings = command->settings;
	recorder->of_streams.count = 0;
	recording->log =
		log_writer_make(RECORDER_LOG, RECORDER_LOG_TAIL, json_count(settings, "log_size"));
	recording->calls = calls_make(recorder->policy, settings, &recorder->of_events);
	if (json_flag(settings, "hands_over"))
		TRY(prepare_handover(recording, err));
	TRY(start_output(recording, command->ends[STDOUT_FILENO], STDOUT_FILENO, err));
	if (json_flag(settings, "separate_errors"))
		TRY(start_output(recording, command->ends[STDERR_FILENO], STDERR_FILENO, err));
	else if (!json_flag(settings, "explain"))
		fd_close(&command->caller[STDERR_FILENO]);
	if (json_flag(settings, "explain"))
		TRY(start_notices(recording, err));
	return start_input(recording, err);
}

static void take_secrets(struct recording *recording, int file)
{
	for (size_t i = 0; i < recording->output_count; i++)
		pthread_mutex_lock(&recording->outputs[i].output.lock);
	recorder_take_secrets(recording->recorder, file);
	for (size_t i = 0; i < recording->output_count; i++)
		pthread_mutex_unlock(&recording->outputs[i].output.lock);
}

/* Returns when the supervisor has no more to say; true if that is because a session's command has
 * ended, and has left no process behind. */
static bool serve(struct recording *recording)
{
	struct pollfd sources[] = {{.fd = HELPER_CHANNEL, .events = POLLIN},
	                           {.fd = -1, .events = POLLIN}};
	struct pollfd *listener = &sources[1];
	for (bool finished = false;;) {
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			continue;
		if (listener->revents &&
		    !(listener->revents & POLLIN && calls_answer(&recording->calls, listener->fd)))
			listener->fd = -1;
		if (finished && listener->fd < 0)
			return false;
		if (!sources[0].revents)
			continue;
		struct message message;
		int fd = -1;
		int got = message_receive(HELPER_CHANNEL, &message, &fd, 0);
		if (got < 0)
			_exit(EXIT_REFUSED);
		if (!got)
			return false;
		if (message.type == RECORDER_NOTICE) {
			calls_notify(&recording->calls, message.text);
		} else if (message.type == RECORDER_SECRETS) {
			take_secrets(recording, fd);
		} else if (message.type == RECORDER_LISTEN) {
			calls_listen(&recording->calls, listener->fd = recording->listener = fd);
		} else if (!json_flag(recording->command.settings, "session")) {
			return false;
		} else if (listener->fd < 0 || fd_wait(listener->fd, 0, 0) == 0) {
			return true;
		} else {
			finished = true;
			recording->input.abandoned = true;
			fd_close(&recording->handover_trigger);
			release_caller(recording);
		}
	}
}

/* The relays have closed the rest. */
static void clear(struct recording *recording)
{
	for (size_t i = 0; i < recording->output_count; i++)
		output_free(&recording->outputs[i].output);
	fd_close(&recording->command.caller[STDIN_FILENO]);
	fd_close(&recording->command.late);
	fd_close(&recording->listener);
	fd_close(&recording->handover.signal);
	fd_close(&recording->handover_trigger);
	json_release(&recording->command.settings);
}

void recording_perform(struct recorder *recorder, struct command command)
{
	struct error err;
	struct recording recording = {.recorder = recorder,
	                              .command = command,
	                              .listener = -1,
	                              .handover.signal = -1,
	                              .handover_trigger = -1,
	                              .holders = 1};
	if (start(&recording, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	bool is_over = serve(&recording);
	programs_report_rest(&recording.calls.programs);
	/* If the caller is not reading, the recorder is killed while it waits below. */
	report_count(&recording);
	fd_close(&recording.calls.notices);
	for (size_t i = 0; i < recording.output_count; i++)
		relay_finish(&recording.outputs[i]);
	report_count(&recording);
	/* Only an exit ends a relay that still waits for the caller's input. */
	if (!is_over || (recording.has_input && !relay_has_finished(&recording.input)))
		_exit(0);
	clear(&recording);
}
