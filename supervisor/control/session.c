#include "supervisor/control/session.h"

#include "base/fd.h"
#include "base/units.h"
#include "protocol/control.h"
#include "protocol/init.h"
#include "supervisor/run/redaction.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RUN_IS_ENDING "the run ended before the command could start"
#define DIED_EARLY "the command's process died before it started the command"

/* A detached command that lacks its interpreter says so a moment after it has been started. */
enum { LAST_OUTPUT_MS = 500, EXEC_FAILURE_MS = 20 };
/* The reply to one command gets the processors before the next one is prepared for. */
enum { SPARE_DELAY_MS = 1 };

struct session {
	const struct session_host *host;
	struct session **entry;
	unsigned number;
	struct session_request request;
	int client;
	struct streams streams;
	/* The sandbox in which the command was started, whether or not that still lives. */
	struct sandbox *sandbox;
	/* The process that waits for the command, and its messages. */
	struct child joiner;
	struct channel channel;
	struct recorder *recorder;
	struct timer *timeout, *detaching;
	/* The command's wait status, or -1. */
	int status;
	/* The command has started, or the client has been told why not. */
	bool accounted_for;
	bool has_timed_out, ran_out_of_memory;
	/* The command has ended, and what it has left behind goes on. */
	bool stays;
	/* Its client says that it only waits for input. */
	bool is_idle;
};

void session_request_free(struct session_request *request)
{
	list_free(&request->words);
	list_free(&request->variables);
	mem_release(&request->workdir);
	for (size_t i = 0; i < COUNT_OF(request->streams); i++)
		fd_close(&request->streams[i]);
}

static struct sandbox *sandbox_of(const struct session *session)
{
	return lifecycle_sandbox(session->host->lifecycle);
}

static void tell_client(const struct session *session, int type, int64_t number, const char *text)
{
	if (session->client >= 0)
		message_post(session->client, type, number, text);
}

/* Tells the client why its command did not start. If the run is ending, that is the cause. */
static void refuse(struct session *session, const char *why)
{
	struct service *service = session->request.service;
	if (session->client >= 0)
		tell_client(session, MESSAGE_FAILED, 0,
		            lifecycle_is_ending(session->host->lifecycle) ? RUN_IS_ENDING : why);
	if (service)
		error_fill(&service->failure, ECHILD, "%s could not start: %s", service->name, why);
	session->accounted_for = true;
}

static int final_status(const struct session *session)
{
	if (session->has_timed_out)
		return W_EXITCODE(EXIT_TIMEOUT, 0);
	return session->ran_out_of_memory || session->status < 0 ? SIGKILL : session->status;
}

/* Why Paddock or the kernel has ended the command, or NULL. */
static char *explain_end(const struct session *session)
{
	const struct run_context *context = session->host->context;
	if (session->has_timed_out)
		return mem_format("the command took longer than %s (--timeout), and was killed "
		                  "with all that it had started",
		                  units_time_text(session->request.timeout_ms).text);
	if (session->ran_out_of_memory)
		return mem_format("the command was killed: the sandbox ran out of memory (its "
		                  "limit is %s, and files count too); %s",
		                  units_size_text(context->settings->limits.memory).text,
		                  context->options->is_open ? "the sandbox and its files stay"
		                                            : "that ends the run");
	return NULL;
}

static enum killer find_killer(const struct session *session)
{
	int status = final_status(session);
	if (session->has_timed_out)
		return KILLER_TIMEOUT;
	if (session->ran_out_of_memory)
		return KILLER_MEMORY;
	bool is_signalled = status == SIGKILL ||
	                    (status == SIGTERM && session->host->context->options->is_open);
	return is_signalled && session->accounted_for &&
	                       lifecycle_is_ending(session->host->lifecycle)
	               ? KILLER_END_OF_RUN
	               : KILLER_NONE;
}

static void set_idle(struct session *session, bool is_idle)
{
	if (is_idle != session->is_idle)
		sink_note_use(session->host->context->sink, is_idle ? -1 : 1);
	session->is_idle = is_idle;
}

static void close_client(struct session *session, const struct message *last)
{
	message_send(session->client, last, -1);
	loop_forget(session->host->context->loop, session->client);
	fd_close(&session->client);
	if (!session->is_idle)
		sink_note_use(session->host->context->sink, -1);
}

static void release_client(struct session *session, bool others_remain)
{
	streams_close(&session->streams);
	for (size_t i = 0; i < COUNT_OF(session->streams.caller); i++)
		fd_close(&session->streams.caller[i]);
	if (session->client < 0)
		return;
	AUTO_LIST struct list remarks = {0};
	AUTO_FREE char *why = explain_end(session);
	enum killer killer = find_killer(session);
	if (session->request.is_data)
		redaction_describe("output", recorder_counts(session->recorder).on_stdout, 0,
		                   &remarks);
	if (session->request.errors_are_data)
		redaction_describe("error", recorder_counts(session->recorder).on_stderr, 0,
		                   &remarks);
	if (why)
		list_add(&remarks, why);
	else if (killer == KILLER_END_OF_RUN)
		list_add(&remarks, "the run has ended, and the command with it");
	EACH (remark, remarks)
		tell_client(session, CONTROL_NOTICE, 0, *remark);
	if (!session->accounted_for && !why)
		refuse(session, DIED_EARLY);
	close_client(session, &(struct message){CONTROL_EXITED,
	                                        {[EXITED_STATUS] = final_status(session),
	                                         [EXITED_OTHERS_REMAIN] = others_remain,
	                                         [EXITED_KILLER] = killer}});
}

/* The record has the end of a command that nobody may be waiting for, or that was killed. */
static void note_end(const struct session *session)
{
	struct sink *sink = session->host->context->sink;
	AUTO_FREE char *why = explain_end(session);
	if (!why && !session->request.is_detached)
		return;
	int status = final_status(session);
	AUTO_FREE char *path = sink_redact(sink, session->request.words.items[0]);
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "path", path);
	json_set_count(fields, "exit_code", (uint64_t)child_exit_code(status));
	json_set_text(fields, "detail", why ? why : "");
	sink_event(sink, "exec_end", fields);
}

static void end_processes(const struct session *session)
{
	struct error err;
	struct sandbox *sandbox = sandbox_of(session);
	if (sandbox && sandbox->ops->end_command(sandbox, session->number, &err) < 0)
		sink_fail(session->host->context->sink, err.text);
}

/* Returns whether an OOM kill has hit the command since the last look. */
static bool note_oom(struct session *session)
{
	const struct run_context *context = session->host->context;
	struct sandbox *sandbox = sandbox_of(session);
	if (session->ran_out_of_memory || !sandbox ||
	    !sandbox->ops->ran_out_of_memory(sandbox, session->number))
		return false;
	session->ran_out_of_memory = true;
	sink_hit_limit(context->sink, LIMIT_MEMORY);
	if (!context->options->is_open)
		sink_stop(context->sink, REASON_OOM, "out of memory");
	return true;
}

static void end_service(struct session *session)
{
	struct service *service = mem_take(&session->request.service);
	AUTO_FREE char *end =
		child_describe_end(service->name, (struct child_end){final_status(session)});
	service->session = NULL;
	if (session->ran_out_of_memory)
		error_fill(&service->failure, ENOMEM, "%s ran out of memory (--memory)",
		           service->name);
	else if (!service->failure.code && (session->status || !service->forks))
		error_fill(&service->failure, ECHILD, "%s", end);
	if (!service->forks)
		end_processes(session);
}

/* The joiner kills the command, if that still runs, when its channel closes. */
static void end_command(struct session *session)
{
	const struct run_context *context = session->host->context;
	if (!session->joiner.pid)
		return;
	timer_stop(session->timeout);
	if (sink_reported(context->sink)->stage == STAGE_WAITING && sandbox_of(session))
		sink_fail(context->sink,
		          "a process of the warm-up has died while the sandbox waited");
	if (note_oom(session))
		end_processes(session);
	loop_forget(context->loop, session->joiner.channel);
	/* Closing is not enough: a process that the monitor has just forked may have a copy. */
	shutdown(session->joiner.channel, SHUT_RDWR);
	fd_close(&session->joiner.channel);
	/* Until the command is reaped, the recorder would take it for a process that stays. */
	bool is_reaped = session->status >= 0;
	if (is_reaped)
		recorder_tell(session->recorder, RECORDER_FINISH, -1);
	session->sandbox->ops->dismiss(session->sandbox, &session->joiner);
	note_end(session);
	if (session->request.service)
		end_service(session);
	if (!is_reaped)
		recorder_tell(session->recorder, RECORDER_FINISH, -1);
}

void session_kill(struct session *session)
{
	end_processes(session);
	end_command(session);
}

bool session_look_for_oom(struct session *session)
{
	if (!note_oom(session))
		return false;
	if (!session->joiner.pid)
		note_end(session);
	session_kill(session);
	return true;
}

static void free_session(struct session *session)
{
	if (session->stays)
		session_look_for_oom(session);
	session_kill(session);
	release_client(session, false);
	recorder_free(&session->recorder);
	timer_free(&session->timeout);
	timer_free(&session->detaching);
	session_request_free(&session->request);
	*session->entry = NULL;
	timer_start(session->host->after_session, SPARE_DELAY_MS);
	free(session);
}

static bool take_starting(void *owner, const struct message *message)
{
	(void)message;
	struct session *session = owner;
	session->accounted_for = true;
	recorder_tell(session->recorder, RECORDER_LISTEN, session->channel.carried);
	if (session->request.is_detached)
		timer_start(session->detaching, EXEC_FAILURE_MS);
	return true;
}

static bool take_exec_failure(void *owner, const struct message *message)
{
	struct session *session = owner;
	struct service *service = session->request.service;
	int cause = (int)message->number[INIT_VALUE];
	session->accounted_for = true;
	timer_stop(session->detaching);
	struct message failure = {CONTROL_EXEC_FAILED,
	                          {cause, session->host->context->settings->image != NULL}};
	memcpy(failure.text, message->text, sizeof failure.text);
	if (session->client >= 0)
		message_send(session->client, &failure, -1);
	if (service)
		error_fill(&service->failure, ECHILD, "%s could not start: %s: %s", service->name,
		           message->text, strerror(cause));
	return true;
}

static bool take_failure(void *owner, const struct message *message)
{
	refuse(owner, message->text);
	return true;
}

static bool take_exit(void *owner, const struct message *message)
{
	((struct session *)owner)->status = (uint16_t)message->number[INIT_VALUE];
	return true;
}

enum { PHASES_JOINED = PHASES_SUPERVISED | PHASE_COLLECTING };

static const struct channel_rule joiner_rules[] = {
	{INIT_STARTING, take_starting, PHASES_JOINED, .times = 1, .carries_fd = true},
	{INIT_EXEC_FAILED, take_exec_failure, PHASES_JOINED, .times = 1},
	{INIT_EXITED, take_exit, PHASES_JOINED, .times = 1},
	{MESSAGE_FAILED, take_failure, PHASES_JOINED, .times = 1},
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
	if (got > 0 && message.type == CONTROL_IDLE) {
		set_idle(session, message.number[CONTROL_FLAG]);
	} else if (got > 0) {
		streams_resize(&session->streams);
	} else if (got != -EAGAIN) {
		session->accounted_for = true;
		release_client(session, false);
		session_kill(session);
	}
}

static void on_timeout(void *owner)
{
	struct session *session = owner;
	session->has_timed_out = true;
	session_kill(session);
}

static void on_detached(void *owner)
{
	struct session *session = owner;
	if (session->client >= 0)
		close_client(session, &(struct message){CONTROL_EXITED});
}

static void on_unread(void *owner)
{
	session_kill(owner);
}

static void on_recorder_failed(void *owner, const char *why)
{
	tell_client(owner, MESSAGE_FAILED, 0, why);
}

/* Whether a detached command has started is all that its client wants to know. */
static void answer_if_detached(struct session *session)
{
	if (timer_is_running(session->detaching))
		on_detached(session);
}

static void on_recorder_ended(void *owner, struct child_end end)
{
	if (end.status)
		on_recorder_failed(owner, "the command's recorder died, and output may be lost");
	answer_if_detached(owner);
	free_session(owner);
}

/* The client need not wait while the command's cgroup is removed, since that is empty. */
static void on_recorder_done(void *owner)
{
	struct session *session = owner;
	answer_if_detached(session);
	release_client(session, false);
	if (!session->joiner.pid)
		spare_keep_recorder(session->host->spare, &session->recorder);
	free_session(session);
}

static void on_recorder_stays(void *owner)
{
	struct session *session = owner;
	session->stays = true;
	answer_if_detached(session);
	release_client(session, console_log_input(session->host->console) < 0);
}

static const struct recorder_hooks hooks = {.unread = on_unread,
                                            .failed = on_recorder_failed,
                                            .ended = on_recorder_ended,
                                            .stays = on_recorder_stays,
                                            .done = on_recorder_done};

/* A stream that stays -1 is /dev/null to the recorder. */
static int take_streams(struct session *session, int log, struct error *err)
{
	int *streams = session->request.streams, *caller = session->streams.caller;
	bool has_own = streams[STDOUT_FILENO] >= 0;
	for (int i = 0; i < 3; i++) {
		caller[i] = fd_take(&streams[i]);
		if (!has_own && i != STDIN_FILENO && log >= 0 &&
		    (caller[i] = fcntl(log, F_DUPFD_CLOEXEC, 0)) < 0)
			return error_system(err, "cannot give the log to the command");
	}
	return 0;
}

static int launch(struct session *session, struct error *err)
{
	const struct run_context *context = session->host->context;
	const struct session_request *request = &session->request;
	session->sandbox = sandbox_of(session);
	int log = console_log_input(session->host->console);
	struct recording recording = {.command = &request->words,
	                              .streams = &session->streams,
	                              .raw = request->raw,
	                              .redaction = request->redaction,
	                              .errors_are_data = request->errors_are_data,
	                              .log = -1,
	                              .log_tail = -1,
	                              .late = log};
	struct sandbox_command command = {.words = &request->words,
	                                  .workdir = request->workdir,
	                                  .variables = &request->variables,
	                                  .is_first_victim =
	                                          context->options->is_open && !request->service,
	                                  .reports_programs = true};
	TRY(take_streams(session, log, err));
	int result = spare_exec(session->host->spare, &command, &session->streams,
	                        request->terminal, &session->joiner, err);
	session->number = command.number;
	TRY(result);
	TRY(recorder_start(session->recorder, &recording, err));
	if (request->timeout_ms)
		timer_start(session->timeout, request->timeout_ms);
	return loop_watch(context->loop, session->joiner.channel, on_joiner_message, session, err);
}

int session_start(const struct session_host *host, struct session **entry,
                  struct session_request *request, int *client, struct error *err)
{
	const struct run_context *context = host->context;
	struct session *session = *entry = mem_alloc(sizeof *session);
	*session = (struct session){.host = host,
	                            .entry = entry,
	                            .request = *request,
	                            .client = -1,
	                            .streams = STREAMS_NONE,
	                            .joiner = CHILD_NONE,
	                            .channel = channel_make("a command's process", joiner_rules,
	                                                    session, context->sink),
	                            .recorder = spare_take_recorder(host->spare, &hooks, session),
	                            .timeout = timer_new(context->loop, on_timeout, session),
	                            .detaching = timer_new(context->loop, on_detached, session),
	                            .status = -1};
	*request = SESSION_REQUEST_NONE;
	int result = launch(session, err);
	if (result == 0 && *client >= 0)
		result = loop_watch(context->loop, *client, on_client_message, session, err);
	if (result < 0) {
		free_session(session);
		return lifecycle_is_ending(host->lifecycle) ? error_set(err, ESRCH, RUN_IS_ENDING)
		                                            : result;
	}
	if (session->request.service)
		session->request.service->session = session;
	session->client = fd_take(client);
	sink_note_use(context->sink, session->client >= 0);
	return 0;
}

void session_take_idle_reports(struct session *session)
{
	struct message next;
	while (session->client >= 0 &&
	       recv(session->client, &next, sizeof next, MSG_PEEK | MSG_DONTWAIT) > 0 &&
	       next.type == CONTROL_IDLE)
		on_client_message(session, session->client);
}

struct recorder *session_recorder(const struct session *session)
{
	return session->recorder;
}

bool session_is_running(const struct session *session)
{
	return session->joiner.pid && !session->request.service && !session->is_idle;
}

void session_end(struct session *session)
{
	struct session **entry = session->entry;
	if (session->joiner.pid)
		on_joiner_message(session, session->joiner.channel);
	end_command(session);
	recorder_await_end(session->recorder, LAST_OUTPUT_MS);
	if (!*entry)
		return;
	on_recorder_failed(
		session,
		"the run ended before the command's output was read, and the rest is lost");
	free_session(session);
}
