#include "supervisor/control/sessions.h"

#include "base/fd.h"
#include "base/units.h"
#include "protocol/control.h"
#include "protocol/init.h"
#include "supervisor/run/recorder.h"
#include "supervisor/run/redaction.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define RUN_IS_ENDING "the run ended before the command could start"
#define DIED_EARLY "the command's process died before it started the command"

enum { MAX_SESSIONS = 32, TIMEOUT_MS = 500 };

struct sessions {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct session *open[MAX_SESSIONS];
};

struct session {
	struct sessions *all;
	/* Its entry in `all`. */
	struct session **entry;
	int client;
	struct list command;
	struct streams streams;
	/* The process that waits for the command, and its messages. */
	struct child joiner;
	struct channel channel;
	struct recorder *recorder;
	/* The command's wait status, or -1. */
	int status;
	/* The command has started, or the client has been told why not. */
	bool accounted_for;
	/* The client's standard output is data; see run/redaction.h. */
	bool is_data;
};

/* Tells the client why its command did not start. If the run is ending, that is the cause. */
static void refuse(struct session *session, const char *why)
{
	if (session->client >= 0)
		message_post(session->client, MESSAGE_FAILED, 0,
		             lifecycle_is_ending(session->all->lifecycle) ? RUN_IS_ENDING : why);
	session->accounted_for = true;
}

static void release_client(struct session *session, bool others_remain)
{
	streams_close(&session->streams);
	for (size_t i = 0; i < COUNT_OF(session->streams.caller); i++)
		fd_close(&session->streams.caller[i]);
	if (session->client < 0)
		return;
	AUTO_LIST struct list remarks = {0};
	if (session->is_data)
		redaction_describe(recorder_counts(session->recorder).on_stdout, 0, &remarks);
	int status = session->status < 0 ? SIGKILL : session->status;
	if (status == SIGKILL && session->accounted_for &&
	    lifecycle_is_ending(session->all->lifecycle))
		list_add(&remarks, "the run has ended, and the command with it");
	EACH (remark, remarks)
		message_post(session->client, CONTROL_NOTICE, 0, *remark);
	if (!session->accounted_for)
		refuse(session, DIED_EARLY);
	message_send(session->client, &(struct message){CONTROL_EXITED, {status, others_remain}},
	             -1);
	loop_forget(session->all->context->loop, session->client);
	fd_close(&session->client);
}

/* The joiner kills the command when its channel closes. */
static void end_command(void *owner)
{
	struct session *session = owner;
	const struct run_context *context = session->all->context;
	if (!session->joiner.pid)
		return;
	loop_forget(context->loop, session->joiner.channel);
	/* Closing is not enough: a process that the monitor has just forked may have a copy. */
	shutdown(session->joiner.channel, SHUT_RDWR);
	fd_close(&session->joiner.channel);
	helper_dismiss(context->monitor, &session->joiner);
	recorder_tell(session->recorder, RECORDER_FINISH, -1);
}

static void free_session(struct session *session)
{
	end_command(session);
	release_client(session, false);
	recorder_free(&session->recorder);
	list_free(&session->command);
	*session->entry = NULL;
	free(session);
}

static bool take_from_joiner(void *owner, const struct message *message)
{
	struct session *session = owner;
	if (message->type == INIT_STARTING)
		recorder_tell(session->recorder, RECORDER_LISTEN, session->channel.carried);
	else if (message->type == INIT_EXEC_FAILED)
		message_post(session->client, CONTROL_EXEC_FAILED, message->number[INIT_VALUE],
		             message->text);
	else if (message->type == MESSAGE_FAILED)
		refuse(session, message->text);
	else if (!session->accounted_for)
		refuse(session, DIED_EARLY);
	if (message->type == INIT_EXITED)
		session->status = (uint16_t)message->number[INIT_VALUE];
	session->accounted_for = true;
	return true;
}

enum { PHASES_JOINED = PHASES_SUPERVISED | PHASE_COLLECTING };

static const struct channel_rule joiner_rules[] = {
	{INIT_STARTING, take_from_joiner, PHASES_JOINED, .times = 1, .carries_fd = true},
	{INIT_EXEC_FAILED, take_from_joiner, PHASES_JOINED, .times = 1},
	{INIT_EXITED, take_from_joiner, PHASES_JOINED, .times = 1},
	{MESSAGE_FAILED, take_from_joiner, PHASES_JOINED, .times = 1},
	{0},
};

static void on_joiner_message(void *owner, int fd)
{
	struct session *session = owner;
	if (!channel_serve(&session->channel, fd, CHANNEL_MESSAGES_PER_TURN))
		end_command(session);
}

static void on_client_message(void *owner, int fd)
{
	struct session *session = owner;
	struct message message;
	int got = message_receive(fd, &message, NULL, MSG_DONTWAIT);
	if (got > 0) {
		streams_resize(&session->streams);
	} else if (got != -EAGAIN) {
		release_client(session, false);
		end_command(session);
	}
}

static void on_recorder_failed(void *owner, const char *why)
{
	message_post(((struct session *)owner)->client, MESSAGE_FAILED, 0, why);
}

static void on_recorder_ended(void *owner, struct child_end end)
{
	if (end.status)
		on_recorder_failed(owner, "the command's recorder died, and output may be lost");
	free_session(owner);
}

static void on_recorder_stays(void *owner)
{
	release_client(owner, true);
}

static const struct recorder_hooks hooks = {.unread = end_command,
                                            .failed = on_recorder_failed,
                                            .ended = on_recorder_ended,
                                            .stays = on_recorder_stays};

static int receive_request(struct session *session, int client, int command, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	struct message message;
	for (size_t i = 0; i < COUNT_OF(session->streams.caller); i++)
		if (fd_wait(client, POLLIN, TIMEOUT_MS) < 0 ||
		    message_receive(client, &message, &session->streams.caller[i], 0) <= 0)
			return error_invalid(err, "the request is incomplete");
	if (fd_read_all(command, 16 * MIB, &text) < 0)
		return error_system(err, "cannot read the command");
	for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
		list_add(&session->command, text.data + at);
	return session->command.count ? 0 : error_invalid(err, "there is no command");
}

static int launch(struct session *session, int client, const struct message *request,
                  struct error *err)
{
	const struct run_context *context = session->all->context;
	struct sandbox *sandbox = lifecycle_sandbox(session->all->lifecycle);
	const char *choice = *request->text ? request->text : context->settings->redact_stdout;
	session->is_data = request->number[EXEC_IS_DATA];
	struct recording recording = {.command = &session->command,
	                              .streams = &session->streams,
	                              .raw = request->number[EXEC_RAW],
	                              .redaction = redaction_choose(choice, session->is_data),
	                              .log = -1,
	                              .log_tail = -1};
	struct sandbox_command command = {.words = &session->command, .reports_programs = true};
	TRY(streams_open(&session->streams, sandbox, request->number[EXEC_TERMINAL], err));
	TRY(sandbox->ops->exec(sandbox, &command, &session->joiner, err));
	TRY(recorder_start(session->recorder, &recording, err));
	TRY(loop_watch(context->loop, session->joiner.channel, on_joiner_message, session, err));
	return loop_watch(context->loop, client, on_client_message, session, err);
}

static struct session **find_free_entry(struct sessions *sessions)
{
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		if (!sessions->open[i])
			return &sessions->open[i];
	return NULL;
}

int sessions_start(struct sessions *sessions, int *client, const struct message *request,
                   int command, struct error *err)
{
	const struct run_context *context = sessions->context;
	struct session *unlisted, **entry = find_free_entry(sessions);
	struct session *session = mem_alloc(sizeof *session);
	*session = (struct session){.all = sessions,
	                            .entry = entry ? entry : &unlisted,
	                            .client = -1,
	                            .streams = STREAMS_NONE,
	                            .joiner = CHILD_NONE,
	                            .channel = channel_make("a command's process", joiner_rules,
	                                                    session, context->sink),
	                            .recorder = recorder_new(context, &hooks, session),
	                            .status = -1};
	int result = receive_request(session, *client, command, err);
	if (result == 0 && lifecycle_is_paused(sessions->lifecycle))
		result = error_set(err, EBUSY, "the run is paused; resume it first");
	if (result == 0 && !entry)
		result = error_set(err, EBUSY, "%d commands are running in it already",
		                   MAX_SESSIONS);
	if (result == 0)
		result = launch(session, *client, request, err);
	if (result == 0) {
		session->client = fd_take(client);
		*session->entry = session;
		return 0;
	}
	free_session(session);
	if (result != -EBUSY && lifecycle_is_ending(sessions->lifecycle))
		return error_set(err, ESRCH, RUN_IS_ENDING);
	return result;
}

struct sessions *sessions_new(const struct run_context *context, struct lifecycle *lifecycle)
{
	struct sessions *sessions = mem_alloc(sizeof *sessions);
	*sessions = (struct sessions){.context = context, .lifecycle = lifecycle};
	return sessions;
}

void sessions_end_all(struct sessions *sessions)
{
	for (struct session **entry = sessions->open; entry < sessions->open + MAX_SESSIONS;
	     entry++) {
		if (!*entry)
			continue;
		if ((*entry)->joiner.pid)
			on_joiner_message(*entry, (*entry)->joiner.channel);
		end_command(*entry);
		recorder_await_end((*entry)->recorder, TIMEOUT_MS);
		if (!*entry)
			continue;
		on_recorder_failed(*entry,
		                   "the run ended before the command's output was read, and the "
		                   "rest is lost");
		free_session(*entry);
	}
}
