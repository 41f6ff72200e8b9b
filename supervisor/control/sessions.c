#include "supervisor/control/sessions.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "protocol/control.h"
#include "supervisor/run/redaction.h"

#include <poll.h>
#include <string.h>

/* The last two are kept for the display and the browser. */
enum { MAX_COMMANDS = 32, MAX_SESSIONS = MAX_COMMANDS + 2, TIMEOUT_MS = 500 };

struct sessions {
	struct session_host host;
	struct session *open[MAX_SESSIONS];
	bool has_served;
};

static int receive_streams(int client, int streams[3], struct error *err)
{
	struct message message;
	for (int i = 0; i < 3; i++)
		if (fd_wait(client, POLLIN, TIMEOUT_MS) < 0 ||
		    message_receive(client, &message, &streams[i], 0) <= 0)
			return error_invalid(err, "the request is incomplete");
	return 0;
}

static int read_command(int file, uint64_t variable_count, struct session_request *request,
                        struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (fd_read_all(file, 16 * MIB, &text) < 0)
		return error_system(err, "cannot read the command");
	const char *workdir = buffer_text(&text);
	request->workdir = *workdir ? mem_strdup(workdir) : NULL;
	for (size_t at = strlen(workdir) + 1; at < text.length; at += strlen(text.data + at) + 1)
		list_add(request->variables.count < variable_count ? &request->variables
		                                                   : &request->words,
		         text.data + at);
	return request->words.count ? 0 : error_invalid(err, "there is no command");
}

static int start(struct sessions *sessions, struct session_request *request, int *client,
                 struct error *err)
{
	if (lifecycle_is_paused(sessions->host.lifecycle))
		return error_set(err, EBUSY, "the run is paused; resume it first");
	EACH (late, sessions->host.context->late_variables)
		spec_add_default(&request->variables, *late);
	for (size_t i = request->service ? MAX_SESSIONS : MAX_COMMANDS; i-- > 0;)
		if (!sessions->open[i])
			return session_start(&sessions->host, &sessions->open[i], request, client,
			                     err);
	return error_set(err, EBUSY,
	                 "%d commands are running in it already, or have left processes behind",
	                 MAX_COMMANDS);
}

int sessions_start(struct sessions *sessions, int *client, const struct message *request,
                   int command, struct error *err)
{
	const struct run_context *context = sessions->host.context;
	const char *choice = *request->text ? request->text : context->settings->redact_stdout;
	AUTO(session_request_free) struct session_request wanted = SESSION_REQUEST_NONE;
	wanted.terminal = request->number[EXEC_TERMINAL];
	wanted.raw = request->number[EXEC_RAW];
	wanted.is_data = request->number[EXEC_IS_DATA];
	wanted.errors_are_data = request->number[EXEC_ERRORS_ARE_DATA];
	wanted.redaction = redaction_choose(choice, wanted.is_data);
	wanted.is_detached = request->number[EXEC_DETACHED];
	wanted.timeout_ms = (uint64_t)request->number[EXEC_TIMEOUT_MS];
	TRY(receive_streams(*client, wanted.streams, err));
	TRY(read_command(command, (uint64_t)request->number[EXEC_VARIABLE_COUNT], &wanted, err));
	if (wanted.workdir) {
		AUTO_FREE char *given = wanted.workdir;
		wanted.workdir = path_join(context->plan->sandbox.workdir, given);
	}
	if (lifecycle_is_closing(sessions->host.lifecycle))
		return error_set(err, ESRCH, "the run is ending");
	sessions->has_served = true;
	return start(sessions, &wanted, client, err);
}

int sessions_start_service(struct sessions *sessions, const struct list *words,
                           struct service *service, struct error *err)
{
	AUTO(session_request_free) struct session_request wanted = SESSION_REQUEST_NONE;
	list_add_all(&wanted.words, words);
	wanted.service = service;
	service->failure.code = 0;
	return start(sessions, &wanted, &(int){-1}, err);
}

void sessions_prepare(struct sessions *sessions)
{
	if (!sessions_count_running(sessions))
		spare_prepare(sessions->host.spare);
}

static void after_session(void *owner)
{
	struct sessions *sessions = owner;
	if (sessions->has_served && sink_is_taken(sessions->host.context->sink))
		sessions_prepare(sessions);
}

struct sessions *sessions_new(const struct run_context *context, struct lifecycle *lifecycle,
                              const struct console *console)
{
	struct sessions *sessions = mem_alloc(sizeof *sessions);
	sessions->host = (struct session_host){
		.context = context,
		.lifecycle = lifecycle,
		.console = console,
		.spare = spare_new(context, lifecycle),
		.after_session = timer_new(context->loop, after_session, sessions)};
	return sessions;
}

void sessions_free(struct sessions **sessions)
{
	if (!*sessions)
		return;
	spare_discard((*sessions)->host.spare);
	mem_release(&(*sessions)->host.spare);
	timer_free(&(*sessions)->host.after_session);
	mem_release(sessions);
}

void sessions_take_idle_reports(struct sessions *sessions)
{
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		if (sessions->open[i])
			session_take_idle_reports(sessions->open[i]);
}

struct recorder *sessions_next_recorder(const struct sessions *sessions, size_t *at)
{
	for (; *at < MAX_SESSIONS; ++*at)
		if (sessions->open[*at])
			return session_recorder(sessions->open[(*at)++]);
	if (*at != MAX_SESSIONS)
		return NULL;
	++*at;
	return spare_recorder(sessions->host.spare);
}

bool sessions_has_served(const struct sessions *sessions)
{
	return sessions->has_served;
}

unsigned sessions_count_running(const struct sessions *sessions)
{
	unsigned count = 0;
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		count += sessions->open[i] && session_is_running(sessions->open[i]);
	return count;
}

bool sessions_look_for_oom(struct sessions *sessions)
{
	bool found = false;
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		found |= sessions->open[i] && session_look_for_oom(sessions->open[i]);
	return found;
}

void sessions_end_all(struct sessions *sessions)
{
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		if (sessions->open[i])
			session_end(sessions->open[i]);
	spare_discard(sessions->host.spare);
}
