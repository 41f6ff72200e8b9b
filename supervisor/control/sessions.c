#include "supervisor/control/sessions.h"

#include "base/fd.h"
#include "base/units.h"
#include "sandbox/container/join.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/missing.h"
#include "supervisor/run/redaction.h"
#include "supervisor/run/watch.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RUN_IS_ENDING "the run ended before the command could start"

enum { MAX_SESSIONS = 32, TIMEOUT_MS = 500, EXIT_REPORT_MS = 100 };

struct session {
	struct session *next;
	int client;
	struct list command;
	struct streams streams;
	struct child joiner, recorder;
	/* The command's wait status, or -1. */
	int status;
	/* The command has started, or the client has been told why not. */
	bool accounted_for;
	/* The client's standard output is data, and this many secrets were replaced in it. */
	bool is_data;
	uint64_t replaced;
};

/* The payload can be gone before PID 1 has said so, so this waits for that a moment. */
static bool is_ending(const struct run *run)
{
	return !run->init.pid || run->stops || run->payload_status >= 0 ||
	       fd_wait(run->init.channel, POLLIN, EXIT_REPORT_MS) == 0;
}

/* Tells the client why its command did not start. If the run is ending, that is the cause. */
static void refuse(const struct run *run, struct session *session, const char *why)
{
	message_post(session->client, MESSAGE_FAILED, 0, is_ending(run) ? RUN_IS_ENDING : why);
	session->accounted_for = true;
}

static void release_client(struct run *run, struct session *session, bool others_remain)
{
	streams_close(&session->streams);
	for (int i = 0; i < 3; i++)
		fd_close(&session->streams.caller[i]);
	AUTO_LIST struct list remarks = {0};
	redaction_describe(session->is_data ? session->replaced : 0, 0, &remarks);
	bool was_killed = session->status < 0 || session->status == SIGKILL;
	if (was_killed && session->accounted_for && is_ending(run))
		list_add(&remarks, "the run has ended, and the command with it");
	for (size_t i = 0; i < remarks.count; i++)
		message_post(session->client, MESSAGE_NOTICE, 0, remarks.items[i]);
	if (!session->accounted_for)
		refuse(run, session, "the command's process died before it started the command");
	message_send(
		session->client,
		&(struct message){MESSAGE_EXITED,
	                          {session->status < 0 ? SIGKILL : session->status, others_remain}},
		-1);
	watch_forget(run, session->client);
	fd_close(&session->client);
}

static void dismiss_joiner(struct run *run, struct session *session)
{
	watch_forget(run, session->joiner.channel);
	shutdown(session->joiner.channel, SHUT_RDWR);
	helper_reap(&session->joiner);
	helper_dismiss(&session->joiner);
}

static void free_session(struct run *run, struct session *session)
{
	dismiss_joiner(run, session);
	watch_forget(run, session->recorder.channel);
	helper_dismiss(&session->recorder);
	release_client(run, session, false);
	list_free(&session->command);
	free(session);
}

static void end_command(struct run *run, struct session *session)
{
	dismiss_joiner(run, session);
	helper_tell(&session->recorder, &(struct message){MESSAGE_FINISH}, -1);
}

static void hear_joiner(struct run *run, struct session *session)
{
	struct message message;
	int got = -EAGAIN;
	for (int fd = -1;
	     session->joiner.pid &&
	     (got = message_receive(session->joiner.channel, &message, &fd, MSG_DONTWAIT)) > 0;
	     fd_close(&fd)) {
		AUTO_FREE char *why =
			message.type == MESSAGE_EXEC_FAILED
				? missing_explain(session->command.items[0], (int)message.number[0],
		                                  message.text)
				: NULL;
		if (message.type == MESSAGE_EXITED && !session->accounted_for)
			refuse(run, session,
			       "the command's process died before it started the command");
		session->accounted_for = true;
		if (message.type == MESSAGE_STARTING)
			helper_tell(&session->recorder, &message, fd);
		else if (message.type == MESSAGE_EXITED)
			session->status = (int)message.number[0];
		else if (why)
			message_post(session->client, MESSAGE_EXEC_FAILED, 0, why);
		else
			refuse(run, session, message.text);
	}
	if (got != -EAGAIN)
		end_command(run, session);
}

static void hear_client(struct run *run, struct session *session)
{
	struct message message;
	int got = session->client < 0
	                  ? -EAGAIN
	                  : message_receive(session->client, &message, NULL, MSG_DONTWAIT);
	if (got > 0) {
		streams_resize(&session->streams);
	} else if (got != -EAGAIN) {
		release_client(run, session, false);
		end_command(run, session);
	}
}

/* False once the recorder has exited. */
static bool hear_recorder(struct run *run, struct session *session)
{
	struct message message;
	int got = message_receive(session->recorder.channel, &message, NULL, MSG_DONTWAIT);
	if (got > 0 && message.type == MESSAGE_FINISH)
		release_client(run, session, true);
	else if (got > 0 && message.type == MESSAGE_UNREAD)
		end_command(run, session);
	else if (got > 0 && message.type == MESSAGE_FAILED)
		message_send(session->client, &message, -1);
	else if (got > 0 && message.type == MESSAGE_REDACTED)
		session->replaced = (uint32_t)message.number[REDACTED_ON_STDOUT];
	else if (got > 0)
		loop_take_from_recorder(run, &message);
	else if (got <= 0 && got != -EAGAIN && (got < 0 || helper_reap(&session->recorder)))
		message_post(session->client, MESSAGE_FAILED, 0,
		             "the command's recorder died, and output may be lost");
	return got > 0 || got == -EAGAIN;
}

static void on_activity(struct run *run)
{
	for (struct session **link = &run->sessions, *session; (session = *link);) {
		hear_joiner(run, session);
		hear_client(run, session);
		if (hear_recorder(run, session)) {
			link = &session->next;
			continue;
		}
		*link = session->next;
		free_session(run, session);
	}
}

static int receive_request(struct session *session, int client, int command, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	struct message message;
	for (int i = 0; i < 3; i++)
		if (fd_wait(client, POLLIN, TIMEOUT_MS) < 0 ||
		    message_receive(client, &message, &session->streams.caller[i], 0) <= 0)
			return error_invalid(err, "the request is incomplete");
	if (fd_read_all(command, 16 * MIB, &text) < 0)
		return error_system(err, "cannot read the command");
	for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
		list_add(&session->command, text.data + at);
	return session->command.count ? 0 : error_invalid(err, "there is no command");
}

static int launch(struct run *run, struct session *session, const struct message *request,
                  struct error *err)
{
	const char *choice = *request->text
	                             ? request->text
	                             : json_text(run->options->profile, "redact_stdout", NULL);
	bool terminal = request->number[SESSION_TERMINAL];
	session->is_data = request->number[SESSION_IS_DATA];
	struct recording recording = {.command = &session->command,
	                              .streams = &session->streams,
	                              .terminal = terminal,
	                              .raw = request->number[SESSION_RAW],
	                              .redaction = redaction_choose(choice, session->is_data),
	                              .is_session = true};
	TRY(limits_allow_for(run, session->streams.caller[STDOUT_FILENO], err));
	TRY(limits_allow_for(run, session->streams.caller[STDERR_FILENO], err));
	const struct plan *plan = &run->plan;
	AUTO_CGROUP_FDS struct cgroup_fds cgroup_fds = CGROUP_FDS_NONE;
	TRY(cgroup_open_fds(&run->slot.cgroup.payload, &cgroup_fds, err));
	TRY(streams_open(&session->streams, &plan->root, terminal, err));
	AUTO_FILTER struct filter asking = filter_asking(&plan->filter, false, 0);
	AUTO_LIST struct list environment = {0};
	for (size_t i = 0; i < plan->environment.count; i++)
		list_add(&environment, plan->environment.items[i]);
	if (terminal && !plan_variable(plan, "TERM"))
		list_add(&environment, "TERM=xterm");
	const int *streams = session->streams.payload;
	struct payload payload = {session->command.items,
	                          environment.items,
	                          plan->workdir,
	                          {streams[0], streams[1], streams[2]},
	                          .terminal = terminal,
	                          .filter = &asking,
	                          .listens = true,
	                          .cgroup_fds = &cgroup_fds,
	                          .joins = &run->user_namespace};
	TRY(join_start(&run->init, &payload, &session->joiner, err));
	TRY(launch_recorder(run, &recording, &session->recorder, err));
	streams_hand_over(&session->streams);
	TRY(watch_fd(run, session->joiner.channel, on_activity, err));
	return watch_fd(run, session->recorder.channel, on_activity, err);
}

int sessions_start(struct run *run, int *client, const struct message *request, int command,
                   struct error *err)
{
	size_t count = 0;
	for (const struct session *other = run->sessions; other; other = other->next)
		count++;
	struct session *session = mem_alloc(sizeof *session);
	*session =
		(struct session){run->sessions, -1, {0}, STREAMS_NONE, CHILD_NONE, CHILD_NONE, -1};
	for (int i = 0; i < 3; i++)
		session->streams.caller[i] = -1;
	int result = receive_request(session, *client, command, err);
	if (result == 0 && (run->paused || count == MAX_SESSIONS))
		result = error_set(err, EBUSY,
		                   run->paused ? "the run is paused; resume it first"
		                               : "32 commands are running in it already");
	if (result == 0 && (result = launch(run, session, request, err)) == 0)
		result = watch_fd(run, *client, on_activity, err);
	if (result < 0) {
		free_session(run, session);
		return result != -EBUSY && is_ending(run) ? error_set(err, ESRCH, RUN_IS_ENDING)
		                                          : result;
	}
	session->client = fd_take(client);
	run->sessions = session;
	return 0;
}

void sessions_close(struct run *run)
{
	for (struct session *session; (session = run->sessions);) {
		run->sessions = session->next;
		hear_joiner(run, session);
		end_command(run, session);
		while (fd_wait(session->recorder.channel, POLLIN, TIMEOUT_MS) == 0 &&
		       hear_recorder(run, session))
			continue;
		if (session->recorder.pid)
			message_post(session->client, MESSAGE_FAILED, 0,
			             "the run ended before the command's output was read, and the "
			             "rest is lost");
		free_session(run, session);
	}
}
