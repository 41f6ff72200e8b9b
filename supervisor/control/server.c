#include "supervisor/control/server.h"

#include "base/fd.h"
#include "base/units.h"
#include "supervisor/control/sessions.h"
#include "supervisor/control/socket.h"
#include "supervisor/control/takeover.h"
#include "supervisor/run/rule_change.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

struct server {
	const struct run_context *context;
	struct server_parts parts;
	int listener;
	struct takeover takeover;
};

struct asked {
	struct message message;
	int connection;
	/* What came with the message, and what goes with the reply. */
	int given, returned;
};

static void record_by(const struct server *server, const char *type, const char *who)
{
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "by", who);
	sink_event(server->context->sink, type, fields);
}

/* The connection stays open until the front exits, which is how its client knows. */
static int stop(struct server *server, struct asked *asked, struct error *err)
{
	(void)err;
	AUTO_FREE char *detail = mem_format("stopped by %s", asked->message.text);
	struct cause cause = {.reason = REASON_STOPPED,
	                      .signal = asked->message.type == CONTROL_KILL ? SIGKILL : SIGTERM,
	                      .is_for_all = asked->message.number[CONTROL_FLAG],
	                      .detail = detail};
	sink_request(server->context->sink, &cause);
	fd_take(&asked->connection);
	return 0;
}

static int answer(struct server *server, struct asked *asked, struct error *err)
{
	char *who = asked->message.text;
	const char *id = strsep(&who, " ");
	bool approved = asked->message.number[CONTROL_FLAG];
	if (!who || !approvals_answer(network_approvals(server->parts.network), id, approved, who))
		return error_set(err, ENOENT, "that question is not open");
	return 0;
}

static int answer_own(struct server *server, struct asked *asked, struct error *err)
{
	if (!server->context->settings->approval.submitter)
		return error_set(
			err, EPERM,
			"a job's submitter may not answer its questions; root can, with `paddock "
			"approve`, or the base profile can set approval.submitter");
	return answer(server, asked, err);
}

static int execute(struct server *server, struct asked *asked, struct error *err)
{
	limits_look_at_scratch(server->parts.limits);
	return sessions_start(server->parts.sessions, &asked->connection, &asked->message,
	                      asked->given, err);
}

static int pause_run(struct server *server, struct asked *asked, struct error *err)
{
	bool paused = asked->message.number[CONTROL_FLAG];
	if (paused != lifecycle_is_paused(server->parts.lifecycle)) {
		TRY(lifecycle_pause(server->parts.lifecycle, paused, err));
		TRY(sink_save(server->context->sink, err));
	}
	record_by(server, paused ? "pause" : "resume", asked->message.text);
	return 0;
}

static int take_over(struct server *server, struct asked *asked, struct error *err)
{
	return asked->returned = takeover_begin(&server->takeover, asked->message.text, err);
}

static int take_over_own(struct server *server, struct asked *asked, struct error *err)
{
	if (!server->context->settings->approval.submitter)
		return error_set(err, EPERM,
		                 "a job's submitter may not take it over; root can, or the base "
		                 "profile can set approval.submitter");
	return take_over(server, asked, err);
}

static int give_frame(struct server *server, struct asked *asked, struct error *err)
{
	return asked->returned = capture_open_newest(server->parts.capture, err);
}

static int note_action(struct server *server, struct asked *asked, struct error *err)
{
	(void)err;
	if (!server->context->plan->camera)
		return 0;
	AUTO_FREE char *clean = sink_redact(server->context->sink, asked->message.text);
	capture_note_action(server->context->sink, clean);
	return 0;
}

static int report_status(struct server *server, struct asked *asked, struct error *err)
{
	static const char *const of_result[] = {"id", "attempt", "command", "api", NULL};
	static const char *const of_profile[] = {"limits", "budget", "display", NULL};
	struct sandbox *sandbox = lifecycle_sandbox(server->parts.lifecycle);
	struct resource_usage usage = {0};
	if (sandbox)
		TRY(sandbox->ops->usage(sandbox, &usage, err));
	AUTO_JSON cJSON *status = json_pick(sink_result(server->context->sink), of_result);
	json_set(status, "profile", json_pick(server->context->settings->json, of_profile));
	json_set_flag(status, "submitter_may_approve",
	              server->context->settings->approval.submitter);
	json_set(status, "approvals", approvals_list(network_approvals(server->parts.network)));
	json_set(status, "limits_hit", limits_list(server->parts.limits, &usage));
	json_set_count(status, "memory", usage.memory_now);
	json_set_count(status, "left_ms", lifecycle_time_left_ms(server->parts.lifecycle));
	json_set_flag(status, "paused", lifecycle_is_paused(server->parts.lifecycle));
	json_set_flag(status, "taken_over", server->takeover.holder >= 0);
	json_set_flag(status, "clock_held", sink_reported(server->context->sink)->holds > 0);
	json_set_flag(status, "ending",
	              !sink_is_in(server->context->sink,
	                          PHASE_PREPARING | PHASE_STARTING | PHASE_RUNNING));
	json_set_count(status, "frames", capture_count_shown(server->parts.capture));
	asked->returned = json_to_fd(status);
	return asked->returned < 0 ? error_system(err, "cannot report") : 0;
}

static int make_socket(struct server *server, struct asked *asked, struct error *err)
{
	struct sandbox *sandbox = lifecycle_sandbox(server->parts.lifecycle);
	return asked->returned = sandbox->ops->connect(sandbox, AF_INET, err);
}

static int close_sandbox(struct server *server, struct asked *asked, struct error *err)
{
	struct sink *sink = server->context->sink;
	if (!server->context->options->is_open)
		return error_invalid(err,
		                     "run %s has a command of its own, and ends with that; "
		                     "`paddock stop` ends it sooner, and publishes nothing",
		                     server->context->id);
	if (lifecycle_is_closing(server->parts.lifecycle))
		return 0;
	sessions_take_idle_reports(server->parts.sessions);
	unsigned running = sessions_count_running(server->parts.sessions);
	TRY(lifecycle_close(server->parts.lifecycle, err));
	connections_untie(server->parts.connections);
	record_by(server, "close", asked->message.text);
	/* It is in use from here on, so --idle cannot make a failure of it. */
	sink_note_use(sink, 1);
	if (running)
		sink_remark(sink, "%u command%s still running, and had to end", running,
		            running == 1 ? " was" : "s were");
	return 0;
}

static int read_request(const struct asked *asked, cJSON **request, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (fd_read_all(asked->given, 16 * MIB, &text) < 0)
		return error_system(err, "cannot read the request");
	return json_parse(buffer_text(&text), request, err);
}

static int copy(struct server *server, struct asked *asked, struct error *err)
{
	AUTO_JSON cJSON *request = NULL;
	TRY(read_request(asked, &request, err));
	struct copy_request wanted = {.path = json_text(request, "path", "."),
	                              .name = json_text(request, "name", NULL),
	                              .needs_rule = asked->message.number[CONTROL_FLAG],
	                              .by = json_text(request, "by", "")};
	wanted.task = wanted.name ? TASK_COPY_IN : TASK_COPY_OUT;
	if (lifecycle_is_closing(server->parts.lifecycle))
		return error_set(err, ESRCH, "the run is ending");
	limits_look_at_scratch(server->parts.limits);
	return asked->returned = copies_start(server->parts.copies, &wanted, err);
}

static int diff(struct server *server, struct asked *asked, struct error *err)
{
	if (!server->context->settings->workspace)
		return error_invalid(err, "run %s has no workspace; --workspace gives a run one",
		                     server->context->id);
	limits_look_at_scratch(server->parts.limits);
	return asked->returned =
	               copies_start(server->parts.copies,
	                            &(struct copy_request){.task = TASK_DIFF, .path = "."}, err);
}

static int change_network(struct server *server, struct asked *asked, struct error *err)
{
	AUTO_JSON cJSON *change = NULL;
	TRY(read_request(asked, &change, err));
	TRY(rule_change_read(change, err));
	sink_note_use(server->context->sink, 0);
	return network_change(server->parts.network, change, asked->message.number[CONTROL_FLAG],
	                      &asked->connection, err);
}

static int add_connection(struct server *server, struct asked *asked, struct error *err)
{
	return connections_add(server->parts.connections, &asked->connection,
	                       (struct bounds){.is_submitter = asked->message.number[CONTROL_FLAG]},
	                       err);
}

static int freeze(struct server *server, struct asked *asked, struct error *err)
{
	return standby_freeze(server->parts.standby, &asked->connection, err);
}

static int take(struct server *server, struct asked *asked, struct error *err)
{
	return standby_take(server->parts.standby, &asked->connection, err);
}

/* A request in another phase is refused, and does not end the run. */
static const struct service_row {
	enum control_message type;
	int (*serve)(struct server *server, struct asked *asked, struct error *err);
	unsigned phases;
	bool is_for_connectors;
} services[] = {
	{CONTROL_STOP, stop, PHASES_ALL, .is_for_connectors = true},
	{CONTROL_KILL, stop, PHASES_ALL, .is_for_connectors = true},
	{CONTROL_ANSWER, answer, PHASES_ALL, .is_for_connectors = true},
	{CONTROL_ANSWER_OWN, answer_own, PHASES_ALL, .is_for_connectors = true},
	{CONTROL_STATUS, report_status, PHASES_ALL, .is_for_connectors = true},
	{CONTROL_EXEC, execute, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_CLOSE, close_sandbox, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_COPY, copy, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_DIFF, diff, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_NETWORK, change_network, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_ACTION, note_action, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_FREEZE, freeze, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_TAKE, take, PHASE_RUNNING, .is_for_connectors = true},
	{CONTROL_PAUSE, pause_run, PHASE_RUNNING},
	{CONTROL_TAKE_OVER, take_over, PHASE_RUNNING},
	{CONTROL_TAKE_OVER_OWN, take_over_own, PHASE_RUNNING},
	{CONTROL_FRAME, give_frame, PHASES_ALL},
	{CONTROL_SOCKET, make_socket, PHASE_RUNNING},
	{CONTROL_CONNECT, add_connection, PHASE_RUNNING},
};

/* On the control socket, `paddock own` marks a submitter's requests as root. A connector has no
 * root, so its word does not count. */
static int hold_to_bounds(struct message *request, struct bounds bounds, struct error *err)
{
	if (bounds.is_for_model && request->type == CONTROL_NETWORK)
		return error_set(err, EPERM, "this connection cannot change the network rules");
	if (bounds.is_submitter && request->type == CONTROL_ANSWER)
		request->type = CONTROL_ANSWER_OWN;
	if (request->type == CONTROL_COPY || request->type == CONTROL_NETWORK)
		request->number[CONTROL_FLAG] = bounds.is_submitter;
	bool hides_less = request->type == CONTROL_EXEC &&
	                  (request->number[EXEC_RAW] ||
	                   (*request->text && strcmp(request->text, "all") != 0));
	if (hides_less && (bounds.is_submitter || bounds.is_for_model))
		return error_set(err, EPERM, SUBMITTER_REDACTS_ALL);
	return 0;
}

/* Until a pooled sandbox is taken, only its owner can use it, and only to warm it up. */
static int check_stage(const struct server *server, const struct message *request, bool is_owner,
                       struct error *err)
{
	enum pool_stage stage = sink_reported(server->context->sink)->stage;
	int64_t type = request->type;
	if (stage == STAGE_TAKEN)
		return type == CONTROL_FREEZE || type == CONTROL_TAKE
		               ? error_set(err, EPERM, "the sandbox is in use, and no pool has it")
		               : 0;
	bool warms_up = type == CONTROL_EXEC || type == CONTROL_FREEZE;
	if (type == CONTROL_STOP || type == CONTROL_KILL || type == CONTROL_STATUS ||
	    (is_owner && warms_up && stage == STAGE_WARMING) ||
	    (is_owner && type == CONTROL_TAKE && stage != STAGE_BEING_TAKEN))
		return 0;
	return error_set(err, EPERM,
	                 "sandbox %s waits in a pool, and cannot be used until it is taken",
	                 server->context->id);
}

/* `bounds` is NULL for root. */
static int serve(struct server *server, struct asked *asked, const struct bounds *bounds,
                 struct error *err)
{
	const struct sink *sink = server->context->sink;
	if (bounds)
		TRY(hold_to_bounds(&asked->message, *bounds, err));
	TRY(check_stage(server, &asked->message, bounds, err));
	for (const struct service_row *row = services; row < services + COUNT_OF(services); row++) {
		if (row->type != asked->message.type || (bounds && !row->is_for_connectors))
			continue;
		if (sink_is_in(sink, row->phases))
			return row->serve(server, asked, err);
		bool is_early = sink_is_in(sink, PHASE_PREPARING | PHASE_STARTING) &&
		                !sink_reported(sink)->stops;
		return is_early ? error_set(err, EAGAIN, "the run is still starting")
		                : error_set(err, ESRCH, "the run is ending");
	}
	return error_invalid(err, "the run does not know that request");
}

static void take_request(struct server *server, int connection, const struct bounds *bounds)
{
	struct error err;
	struct asked asked = {.connection = connection, .given = -1, .returned = -1};
	if (!control_receive(connection, &asked.message, &asked.given))
		fd_close(&asked.connection);
	else if (serve(server, &asked, bounds, &err) < 0)
		message_post(asked.connection, MESSAGE_FAILED, err.code, err.text);
	else if (asked.connection >= 0)
		message_send(asked.connection, &(struct message){asked.message.type},
		             asked.returned);
	fd_close(&asked.connection);
	fd_close(&asked.given);
	fd_close(&asked.returned);
}

static void on_connection(void *owner, int listener)
{
	take_request(owner, accept4(listener, NULL, NULL, SOCK_CLOEXEC), NULL);
}

static void on_connectors_request(void *owner, int request, struct bounds bounds)
{
	take_request(owner, request, &bounds);
}

struct server *server_new(const struct run_context *context, const struct server_parts *parts)
{
	struct server *server = mem_alloc(sizeof *server);
	*server = (struct server){
		.context = context,
		.parts = *parts,
		.listener = -1,
		.takeover = {.context = context, .network = parts->network, .holder = -1}};
	return server;
}

int server_listen(struct server *server, unsigned slot, struct error *err)
{
	TRY(server->listener = control_listen(slot, err));
	TRY(connections_watch(server->parts.connections, on_connectors_request, server, err));
	return loop_watch(server->context->loop, server->listener, on_connection, server, err);
}

void server_free(struct server **server)
{
	if (!*server)
		return;
	loop_forget((*server)->context->loop, (*server)->listener);
	fd_close(&(*server)->listener);
	takeover_close(&(*server)->takeover);
	mem_release(server);
}
